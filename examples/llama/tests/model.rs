//! A tiny seeded model against the obvious loops in f64. `WAVELIN_DEVICE` chooses the device.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use llama::{CHUNK, Checkpoint, Config, Format, Model, Weights};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use tempfile::TempDir;
use wavelin::{Device, Queue};

// No two are equal, and the heads do not add up to the hidden size, so that one size cannot pass for another.
const VOCABULARY: usize = 53;
const HIDDEN: usize = 32;
const INNER: usize = 64;
const HEADS: usize = 6;
const KV_HEADS: usize = 2;
const WIDTH: usize = 16;
const LAYERS: usize = 3;
const THETA: f64 = 500.0;
const EPS: f64 = 0.01;

const TOLERANCE: f64 = 1e-3;
const HEAD: &str = "lm_head.weight";
const EMBEDDING: &str = "model.embed_tokens.weight";

#[derive(Clone)]
struct Tiny {
    config: Value,
    tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Tiny {
    fn untied() -> Self {
        let mut shapes = vec![
            (EMBEDDING.to_owned(), vec![VOCABULARY, HIDDEN]),
            (HEAD.to_owned(), vec![VOCABULARY, HIDDEN]),
            ("model.norm.weight".to_owned(), vec![HIDDEN]),
        ];
        for layer in 0..LAYERS {
            let parts = [
                ("input_layernorm", vec![HIDDEN]),
                ("post_attention_layernorm", vec![HIDDEN]),
                ("self_attn.q_proj", vec![HEADS * WIDTH, HIDDEN]),
                ("self_attn.k_proj", vec![KV_HEADS * WIDTH, HIDDEN]),
                ("self_attn.v_proj", vec![KV_HEADS * WIDTH, HIDDEN]),
                ("self_attn.o_proj", vec![HIDDEN, HEADS * WIDTH]),
                ("mlp.gate_proj", vec![INNER, HIDDEN]),
                ("mlp.up_proj", vec![INNER, HIDDEN]),
                ("mlp.down_proj", vec![HIDDEN, INNER]),
            ];
            shapes.extend(parts.map(|(part, shape)| (format!("model.layers.{layer}.{part}.weight"), shape)));
        }
        let mut rng = fastrand::Rng::with_seed(7);
        let tensors = shapes.into_iter().map(|(name, shape)| {
            let (mean, spread) = if shape.len() == 1 { (1.0, 1.0) } else { (0.0, 4.0 / (shape[1] as f32).sqrt()) };
            let values = (0..shape.iter().product()).map(|_: usize| mean + spread * (rng.f32() - 0.5)).collect();
            (name, (shape, values))
        });
        let config = json!({
            "model_type": "llama", "vocab_size": VOCABULARY, "hidden_size": HIDDEN, "intermediate_size": INNER,
            "num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS,
            "head_dim": WIDTH, "max_position_embeddings": 200, "rms_norm_eps": EPS, "rope_theta": THETA,
            "rope_scaling": null,
        });
        Self { config, tensors: tensors.collect() }
    }

    /// This one also has the newer form of `rope_theta`.
    fn tied() -> Self {
        let rope = json!({ "rope_type": "default", "rope_theta": THETA });
        let mut tiny = Self::untied().with("tie_word_embeddings", json!(true));
        tiny.tensors.remove(HEAD);
        tiny.with("rope_theta", Value::Null).with("rope_parameters", rope)
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.config[key] = value;
        self
    }

    /// A folder with the tensors in two files.
    fn save(&self) -> Result<TempDir> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("config.json"), self.config.to_string())?;
        let bytes = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let all = Vec::from_iter(self.tensors.iter().map(|(name, (shape, values))| (name, shape, bytes(values))));
        for (i, some) in all.chunks(all.len().div_ceil(2)).enumerate() {
            let views = some.iter().map(|(name, shape, bytes)| {
                (name, TensorView::new(Dtype::F32, shape.to_vec(), bytes).expect("the bytes fill the shape"))
            });
            fs::write(folder.path().join(format!("{i}.safetensors")), safetensors::serialize(views, None)?)?;
        }
        Ok(folder)
    }

    fn load(&self, q: &Queue, format: &str) -> Result<Weights> {
        let folder = self.save()?;
        let checkpoint = Checkpoint::read(&Config::read(folder.path())?, folder.path())?;
        Weights::upload(q, &checkpoint, format.parse::<Format>()?)
    }

    fn times(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let rows = self.tensors[name].1.chunks(x.len());
        rows.map(|row| row.iter().zip(x).map(|(&w, x)| f64::from(w) * x).sum()).collect()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let rms = (EPS + x.iter().map(|x| x * x).sum::<f64>() / x.len() as f64).sqrt();
        x.iter().zip(&self.tensors[name].1).map(|(x, &w)| x / rms * f64::from(w)).collect()
    }

    /// A row of logits for each token.
    fn reference(&self, tokens: &[u32]) -> Vec<f64> {
        let (mut logits, mut caches) = (Vec::new(), vec![Vec::new(); LAYERS]);
        for (position, &token) in tokens.iter().enumerate() {
            let row = &self.tensors[EMBEDDING].1[token as usize * HIDDEN..][..HIDDEN];
            let mut x = Vec::from_iter(row.iter().map(|&x| f64::from(x)));
            for (layer, cache) in caches.iter_mut().enumerate() {
                let name = |part: &str| format!("model.layers.{layer}.{part}.weight");
                let normed = self.norm(&name("input_layernorm"), &x);
                let [q, k, v] = ["q", "k", "v"].map(|it| self.times(&name(&format!("self_attn.{it}_proj")), &normed));
                cache.push([rotated(k, position), v]);
                add(&mut x, self.times(&name("self_attn.o_proj"), &attention(&rotated(q, position), cache)));

                let normed = self.norm(&name("post_attention_layernorm"), &x);
                let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"].map(|part| self.times(&name(part), &normed));
                let gated = Vec::from_iter(gate.iter().zip(up).map(|(g, u)| g / (1.0 + (-g).exp()) * u));
                add(&mut x, self.times(&name("mlp.down_proj"), &gated));
            }
            let head = if self.tensors.contains_key(HEAD) { HEAD } else { EMBEDDING };
            logits.extend(self.times(head, &self.norm("model.norm.weight", &x)));
        }
        logits
    }
}

fn add(x: &mut [f64], y: Vec<f64>) {
    x.iter_mut().zip(y).for_each(|(x, y)| *x += y);
}

fn rotated(mut heads: Vec<f64>, position: usize) -> Vec<f64> {
    for head in heads.chunks_mut(WIDTH) {
        for i in 0..WIDTH / 2 {
            let (sin, cos) = (position as f64 / THETA.powf(2.0 * i as f64 / WIDTH as f64)).sin_cos();
            let (a, b) = (head[i], head[i + WIDTH / 2]);
            (head[i], head[i + WIDTH / 2]) = (a * cos - b * sin, b * cos + a * sin);
        }
    }
    heads
}

fn attention(queries: &[f64], cache: &[[Vec<f64>; 2]]) -> Vec<f64> {
    let mut out = Vec::new();
    for (head, query) in queries.chunks(WIDTH).enumerate() {
        let at = head / (HEADS / KV_HEADS) * WIDTH;
        let score = |key: &[f64]| query.iter().zip(key).map(|(q, k)| q * k).sum::<f64>() / (WIDTH as f64).sqrt();
        let shares = Vec::from_iter(cache.iter().map(|[keys, _]| score(&keys[at..]).exp()));
        let mixed = |i| cache.iter().zip(&shares).map(|([_, values], share)| share * values[at + i]).sum::<f64>();
        out.extend((0..WIDTH).map(|i| mixed(i) / shares.iter().sum::<f64>()));
    }
    out
}

fn tokens(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(8);
    (0..count).map(|_| rng.u32(..VOCABULARY as u32)).collect()
}

/// The largest error of the logits, where `prompt` tokens go in at once and the rest one by one.
fn error(q: &Queue, weights: &Weights, reference: &Tiny, tokens: &[u32], prompt: usize) -> Result<f64> {
    let mut model = Model::new(q, weights, tokens.len() as u64)?;
    let mut found = model.logits(&tokens[..prompt])?;
    for &token in &tokens[prompt..] {
        found.extend(model.logits(&[token])?);
    }
    let wanted = reference.reference(tokens);
    assert_eq!(found.len(), wanted.len());
    Ok(found.iter().zip(wanted).map(|(&found, wanted)| (f64::from(found) - wanted).abs()).fold(0.0, f64::max))
}

#[test]
fn f32_logits_match_the_reference() -> Result<()> {
    let device = Device::open().wait()?;
    let q = device.queue();
    for (tiny, prompt) in [(Tiny::untied(), 7), (Tiny::tied(), CHUNK as usize + 5)] {
        let error = error(q, &tiny.load(q, "f32")?, &tiny, &tokens(prompt + 6), prompt)?;
        assert!(error < TOLERANCE, "after a prompt of {prompt}, a logit is off by {error}");
    }
    Ok(())
}

/// The reference rounds its own weights, so the tolerance need not allow for the format's error.
#[test]
fn q8_0_logits_match_the_reference_with_rounded_weights() -> Result<()> {
    let device = Device::open().wait()?;
    let (q, tiny) = (device.queue(), Tiny::untied());
    let (mut rounded, mut bytes) = (tiny.clone(), 0);
    for (name, (shape, values)) in &mut rounded.tensors {
        if shape.len() == 1 || name == EMBEDDING {
            bytes += 4 * values.len() as u64;
            continue;
        }
        for block in values.chunks_mut(32) {
            let scale = block.iter().fold(0f32, |largest, x| largest.max(x.abs())) / 127.0;
            block.iter_mut().for_each(|x| *x = (*x * scale.recip()).round() * wavelin::f16::from_f32(scale).to_f32());
            bytes += 32 + 2;
        }
    }
    let weights = tiny.load(q, "q8_0")?;
    assert_eq!(weights.bytes(), bytes);
    let [near, far] = [&rounded, &tiny].map(|reference| error(q, &weights, reference, &tokens(12), 7));
    let (near, far) = (near?, far?);
    assert!(near < TOLERANCE && far > TOLERANCE, "off by {near} with rounded weights, and by {far} with exact ones");
    Ok(())
}

#[test]
fn the_next_token_is_the_likeliest() -> Result<()> {
    let device = Device::open().wait()?;
    let (q, tiny) = (device.queue(), Tiny::untied());
    let (weights, mut text) = (tiny.load(q, "stored")?, tokens(CHUNK as usize + 3));
    let (mut model, prompt, mut fed) = (Model::new(q, &weights, 200)?, text.len(), 0);
    for _ in 0..6 {
        let next = model.next_token(&text[fed..])?;
        fed = text.len();
        text.push(next);
    }
    for (row, &next) in tiny.reference(&text).chunks(VOCABULARY).skip(prompt - 1).zip(&text[prompt..]) {
        assert!(row.iter().all(|&logit| logit < row[next as usize] + TOLERANCE), "{next} is not the top of {row:?}");
    }
    Ok(())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let said = outcome.err().map_or("no error".to_owned(), |e| format!("{e:#}"));
    assert!(said.contains(cause), "wanted `{cause}`, but got: {said}");
}

#[test]
fn bad_input_is_refused_with_its_cause() -> Result<()> {
    let device = Device::open().wait()?;
    let q = device.queue();
    for (key, value, cause) in [
        ("model_type", json!("gpt2"), "model_type is \"gpt2\""),
        ("rope_scaling", json!({ "factor": 8.0 }), "rope_scaling is"),
        ("rope_parameters", json!({ "rope_type": "yarn" }), "rope_type is \"yarn\""),
        ("attention_bias", json!(true), "attention_bias is true"),
        ("num_attention_heads", json!(0), "num_attention_heads is 0"),
        ("num_key_value_heads", json!(4), "cannot share 4 key heads"),
        ("head_dim", json!(15), "must be even"),
        ("intermediate_size", json!(48), "is [32, 64], but config.json calls for [32, 48]"),
        ("num_hidden_layers", json!(4), "has model.layers.3."),
        ("num_hidden_layers", json!(2), "model.layers.2.input_layernorm.weight is no part"),
        ("tie_word_embeddings", json!(true), "but they differ"),
    ] {
        assert_refused(Tiny::untied().with(key, value).load(q, "f32"), cause);
    }

    let folder = Tiny::tied().save()?;
    let config = Config::read(folder.path())?;
    fs::copy(folder.path().join("0.safetensors"), folder.path().join("2.safetensors"))?;
    assert_refused(Checkpoint::read(&config, folder.path()), "in another file too");
    fs::write(folder.path().join("2.safetensors"), "cut short")?;
    assert_refused(Checkpoint::read(&config, folder.path()), "2.safetensors");
    let empty = TempDir::new()?;
    assert_refused(Config::read(empty.path()), "config.json");
    assert_refused(Checkpoint::read(&config, empty.path()), "no .safetensors file");

    let narrow = Config::read(Tiny::tied().with("hidden_size", json!(40)).save()?.path())?;
    assert_refused(Weights::upload(q, &Checkpoint::random(&narrow)?, "mxfp4".parse()?), "needs a multiple of 32");

    let mut tiny = Tiny::untied();
    tiny.tensors.entry(HEAD.to_owned()).and_modify(|(_, values)| values[40] = f32::NAN);
    let weights = tiny.load(q, "bf16")?;
    assert_refused(Model::new(q, &weights, 201), "context is 200");
    let mut model = Model::new(q, &weights, 4)?;
    assert_refused(model.next_token(&[]), "no tokens");
    assert_refused(model.next_token(&[53]), "vocab_size is 53");
    assert_refused(model.next_token(&[1; 5]), "room for 4");
    assert_refused(model.next_token(&[1]), "not finite");
    assert_refused(model.logits(&[1]), "not finite");
    Ok(())
}

#[test]
fn the_command_generates_and_compares_with_random_weights() -> Result<()> {
    let folder = Tiny::tied().save()?;
    let run = |args: &str| -> Result<String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_llama"));
        let output =
            command.arg(folder.path()).args(["--random", "--prompt-tokens=5"]).args(args.split(' ')).output()?;
        anyhow::ensure!(output.status.success(), String::from_utf8(output.stderr)?);
        Ok(String::from_utf8(output.stdout)?)
    };
    let said = run("--format nvfp4 --tokens 4 --runs 2")?;
    let ids = Vec::from_iter(said.split_whitespace());
    assert!(ids.len() == 8 && ids[..4] == ids[4..], "{said}");
    let exact = "logit error: largest 0.000e0, RMS 0.000e0; same top token: 5 of 5\n";
    assert_eq!(run("--format f32 --compare")?, exact);
    assert_ne!(run("--format q4_0 --compare")?, exact);
    assert_refused(run("--tokens 196"), "context is 200");
    Ok(())
}
