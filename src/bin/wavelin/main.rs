//! The `wavelin` command.

mod args;
mod bench;
mod check;
mod devices;
mod files;
mod gemm;
mod kernel;
mod output;
mod precision;
mod replay;
mod report;
mod solve;
mod system;
mod tour;
mod trsm;
mod tune;

use std::process::ExitCode;

use clap::Parser;
use wavelin::{Device, ElementType, Selector};

use args::{Cli, Command};
use output::Output;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn open(selector: Option<Selector>) -> wavelin::Result<Device> {
    selector.map_or_else(Device::open, Device::open_with).wait()
}

/// As `open`, but a free choice goes on to the first device that has the type.
fn open_for(selector: Option<Selector>, ty: ElementType) -> wavelin::Result<Device> {
    let device = open(selector)?;
    let named = selector.or_else(|| std::env::var("WAVELIN_DEVICE").ok()?.parse().ok());
    if device.info().types.contains(&ty) || named.unwrap_or_default() != Selector::Auto {
        return Ok(device);
    }
    let able = Device::list().wait()?.devices.into_iter().find(|info| info.is_gpu && info.types.contains(&ty));
    open(Some(able.map_or(Selector::Cpu, |info| info.selector)))
}

fn run(cli: Cli, out: &Output) -> Outcome {
    let device = || open(cli.device);
    match cli.command {
        None => tour::run(&device()?, out),
        Some(Command::Devices) => devices::run(cli.device, out),
        Some(Command::Check(args)) => check::run(&args, &device()?, out),
        Some(Command::Gemm(args)) => gemm::run(&args, cli.device, out),
        Some(Command::Trsm(args)) => trsm::run(&args, cli.device, out),
        Some(Command::Solve(args)) => solve::run(&args, cli.device, out),
        Some(Command::Tune(args)) => tune::run(&args, &device()?, out),
        Some(Command::Replay(args)) => replay::run(&args, &device()?, out),
        Some(Command::Report(args)) => report::run(&args, cli.device, out),
        Some(Command::Kernel(args)) => kernel::run(&args, out),
        Some(Command::Bench(args)) => bench::run(&args, &open_for(cli.device, args.ty)?, out),
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("WAVELIN_LOG", "wavelin=warn"))
        .format_timestamp(None)
        .init();
    let out = Output::new(cli.json, cli.output().is_some_and(|path| path == "-"));
    match run(cli, &out) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A reader that has seen enough, such as `head`, needs no message.
            if error.downcast_ref::<std::io::Error>().is_none_or(|e| e.kind() != std::io::ErrorKind::BrokenPipe) {
                out.note(format_args!("error: {error}")).ok();
            }
            ExitCode::FAILURE
        }
    }
}
