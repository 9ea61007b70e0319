//! The command: generates text, times a model, or measures a format's error.

#[cfg(feature = "tokenizer")]
mod text;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use llama::{Checkpoint, Config, Format, Model, Weights};
use safetensors::{Dtype, tensor::TensorView};
use wavelin::{Device, Queue, Selector};

/// Generates text with a Llama-style model, always taking the likeliest token.
#[derive(Parser)]
struct Args {
    /// The model's folder, with config.json, tokenizer.json and .safetensors files
    #[arg(required_unless_present = "random")]
    folder: Option<PathBuf>,
    /// The weights' format: stored, f32, bf16, f16, or a block format such as q8_0, nvfp4 or int4-g32
    #[arg(long, default_value = "stored")]
    format: Format,
    /// auto, gpu, cpu, hip, hip:N, wgpu or wgpu:N [default: WAVELIN_DEVICE, or else auto]
    #[arg(long)]
    device: Option<Selector>,
    /// What to ask the model
    #[arg(long, default_value = "What is the capital of France?", conflicts_with = "random")]
    prompt: String,
    /// The most tokens to generate
    #[arg(long, default_value_t = 128, value_parser = value_parser!(u32).range(1..))]
    tokens: u32,
    /// Generate this many times. The first time includes compiling kernels
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Use seeded weights and tokens, in the sizes of the folder's config.json, or else of SmolLM2-135M
    #[arg(long)]
    random: bool,
    /// The length of the random prompt
    #[arg(long, default_value_t = 48, requires = "random", value_parser = value_parser!(u32).range(1..))]
    prompt_tokens: u32,
    /// In place of generating, print how far the prompt's logits are from those with f32 weights
    #[arg(long, conflicts_with_all = ["tokens", "runs"])]
    compare: bool,
    /// In place of generating, write the prompt's `ids` and `logits` to a safetensors file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tokens", "runs"])]
    logits: Option<PathBuf>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let outcome = match &args.folder {
        Some(folder) if !args.random => with_files(&args, folder),
        _ => with_random(&args),
    };
    outcome.inspect_err(|e| eprintln!("error: {e:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(feature = "tokenizer")]
fn with_files(args: &Args, folder: &Path) -> Result<()> {
    let (config, text) = (Config::read(folder)?, text::Text::read(folder)?);
    let (prompt, mut ends) = (text.encode(&args.prompt)?, config.end_tokens());
    ends.extend(text.end_of_turn);
    let context = context(args, &config, prompt.len() as u64)?;
    run(args, &Checkpoint::read(&config, folder)?, context, &prompt, &ends, || text.decoder(&prompt))
}

#[cfg(not(feature = "tokenizer"))]
fn with_files(_: &Args, _: &Path) -> Result<()> {
    anyhow::bail!("this build lacks the `tokenizer` feature, so it runs only with --random")
}

/// No token ends the text, so every run takes the same number of steps.
fn with_random(args: &Args) -> Result<()> {
    let config = args.folder.as_deref().map_or_else(|| Ok(Config::smollm2_135m()), Config::read)?;
    let (context, mut rng) = (context(args, &config, args.prompt_tokens.into())?, fastrand::Rng::with_seed(2));
    let prompt = Vec::from_iter((0..args.prompt_tokens).map(|_| rng.u32(..config.vocab_size as u32)));
    run(args, &Checkpoint::random(&config)?, context, &prompt, &[], || |token| Ok(format!("{token} ")))
}

/// The most tokens that the text will have. It is checked first, since loading takes a while.
fn context(args: &Args, config: &Config, prompt: u64) -> Result<u64> {
    let new = if args.compare || args.logits.is_some() { 0 } else { args.tokens.into() };
    config
        .check_context(prompt + new)
        .with_context(|| format!("a prompt of {prompt} tokens, and {new} to generate"))?;
    Ok(prompt + new)
}

fn run<D: FnMut(u32) -> Result<String>>(
    args: &Args,
    checkpoint: &Checkpoint,
    context: u64,
    prompt: &[u32],
    ends: &[u32],
    decoder: impl Fn() -> D,
) -> Result<()> {
    let device = args.device.map_or_else(Device::open, Device::open_with).wait()?;
    let q = device.queue();
    let weights = Weights::upload(q, checkpoint, args.format)?;
    eprintln!("device: {}\nweights: {} bytes ({})", device.info(), weights.bytes(), args.format);
    if !args.compare && args.logits.is_none() {
        for _ in 0..args.runs {
            generate(q, Model::new(q, &weights, context)?, prompt, args.tokens, ends, decoder())?;
        }
        return Ok(());
    }
    let logits = Model::new(q, &weights, context)?.logits(prompt)?;
    drop(weights);
    if let Some(path) = &args.logits {
        save(path, prompt, &logits).with_context(|| path.display().to_string())?;
    }
    if args.compare {
        let exact = Model::new(q, &Weights::upload(q, checkpoint, Format::F32)?, context)?.logits(prompt)?;
        compare(&logits, &exact, prompt.len())?;
    }
    Ok(())
}

/// Text goes to standard output as it comes. The times leave out decoding and printing it.
fn generate(
    q: &Queue,
    mut model: Model,
    prompt: &[u32],
    most: u32,
    ends: &[u32],
    mut decode: impl FnMut(u32) -> Result<String>,
) -> Result<()> {
    q.finish().wait()?;
    let (mut input, mut seconds, mut out) = (prompt.to_vec(), Vec::new(), stdout());
    for _ in 0..most {
        let start = Instant::now();
        let token = model.next_token(&input)?;
        seconds.push(start.elapsed().as_secs_f64());
        if ends.contains(&token) {
            break;
        }
        write!(out, "{}", decode(token)?)?;
        out.flush()?;
        input = vec![token];
    }
    writeln!(out)?;
    // The prompt's pass gives the first token, and each step gives one more.
    for (name, tokens, seconds) in
        [("prompt", prompt.len(), &seconds[..1]), ("steps", seconds.len() - 1, &seconds[1..])]
    {
        let seconds: f64 = seconds.iter().sum();
        if tokens > 0 {
            eprintln!("{name}: {tokens} tokens in {seconds:.3} s, {:.1} tokens/s", tokens as f64 / seconds);
        }
    }
    Ok(())
}

fn compare(found: &[f32], exact: &[f32], rows: usize) -> Result<()> {
    let errors = || found.iter().zip(exact).map(|(&found, &exact)| (f64::from(found) - f64::from(exact)).abs());
    let largest = errors().fold(0.0, f64::max);
    let rms = (errors().map(|error| error * error).sum::<f64>() / found.len() as f64).sqrt();
    let top = |row: &[f32]| (0..row.len()).reduce(|best, i| if row[i] > row[best] { i } else { best });
    let cols = found.len() / rows;
    let same = found.chunks(cols).zip(exact.chunks(cols)).filter(|(found, exact)| top(found) == top(exact)).count();
    Ok(writeln!(stdout(), "logit error: largest {largest:.3e}, RMS {rms:.3e}; same top token: {same} of {rows}")?)
}

fn save(path: &Path, ids: &[u32], logits: &[f32]) -> Result<()> {
    let id_bytes = Vec::from_iter(ids.iter().flat_map(|id| id.to_le_bytes()));
    let logit_bytes = Vec::from_iter(logits.iter().flat_map(|logit| logit.to_le_bytes()));
    let tensors = [
        ("ids", TensorView::new(Dtype::U32, vec![ids.len()], &id_bytes)?),
        ("logits", TensorView::new(Dtype::F32, vec![ids.len(), logits.len() / ids.len()], &logit_bytes)?),
    ];
    Ok(std::fs::write(path, safetensors::serialize(tensors, None)?)?)
}
