//! The `wavelin` command.

mod args;
mod bench;
mod check;
mod devices;
mod files;
mod output;
mod tour;

use std::process::ExitCode;

use clap::Parser;
use wavelin::{Device, Selector};

use args::{Cli, Command};
use output::Output;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Evaluates the body with `$T` naming the Rust type of an `ElementType`.
macro_rules! with_type {
    ($ty:expr, $T:ident => $body:expr) => {
        match $ty {
            wavelin::ElementType::F32 => {
                type $T = f32;
                $body
            }
            wavelin::ElementType::F16 => {
                type $T = wavelin::f16;
                $body
            }
            other => Err(format!("this command does not take {other}").into()),
        }
    };
}
use with_type;

fn open(selector: Option<Selector>) -> wavelin::Result<Device> {
    selector.map_or_else(Device::open, Device::open_with).wait()
}

fn run(cli: Cli, out: &Output) -> Outcome {
    let device = || open(cli.device);
    match cli.command {
        None => tour::run(&device()?, out),
        Some(Command::Devices) => devices::run(cli.device, out),
        Some(Command::Check(args)) => check::run(&args, &device()?, out),
        Some(Command::Gemm(args)) => files::gemm(&args, &device()?, out),
        Some(Command::Trsm(args)) => files::trsm(&args, &device()?, out),
        Some(Command::Bench(args)) => bench::run(&args, &device()?, out),
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("WAVELIN_LOG", "wavelin=warn"))
        .format_timestamp(None)
        .init();
    let out = Output::new(cli.json);
    match run(cli, &out) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A reader that has seen enough, such as `head`, needs no message.
            if error.downcast_ref::<std::io::Error>().is_none_or(|e| e.kind() != std::io::ErrorKind::BrokenPipe) {
                eprintln!("error: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
