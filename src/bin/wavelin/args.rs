//! The command line's grammar.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use wavelin::__private::kernels::TYPES;
use wavelin::__private::timing::InputType;
use wavelin::{BlockFormat, ElementType, Selector};

/// GPU linear algebra: GEMM, batched dot products, sparse triangular solves and iterative solvers.
///
/// With no command, runs a short tour of the first three on the best device.
#[derive(Parser)]
#[command(name = "wavelin", version)]
pub struct Cli {
    /// auto, gpu, cpu, hip, hip:N, wgpu or wgpu:N [default: $WAVELIN_DEVICE, or auto]
    #[arg(long, global = true, value_name = "SELECTOR")]
    pub device: Option<Selector>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Cli {
    /// Where the command writes its matrix or its report, if it makes one.
    pub fn output(&self) -> Option<&Path> {
        match self.command.as_ref()? {
            Command::Gemm(Gemm { output, .. }) | Command::Report(Report { output, .. }) => Some(output),
            Command::Trsm(Trsm { system, .. }) | Command::Solve(Solve { system, .. }) => Some(&system.output),
            _ => None,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// List the devices, and say why a backend has none
    Devices,
    /// Run the conformance suite on a device
    Check(Check),
    /// Multiply two matrix files
    Gemm(Gemm),
    /// Solve with one triangle of a sparse matrix file
    Trsm(Trsm),
    /// Solve a sparse system from a matrix file by iteration
    Solve(Solve),
    /// Check and time a routine on random input
    Bench(Bench),
    /// Time the GEMM kernels on a device, and store the fastest for later runs
    Tune(Tune),
    /// Run, check and time the calls in a rocBLAS or hipBLASLt benchmark log
    Replay(Replay),
    /// Check and time a device for about five minutes, and write one Markdown file to send to the developers
    Report(Report),
    /// List the kernels, or print the whole source of one; needs no device
    Kernel(Kernel),
}

#[derive(Args)]
pub struct Kernel {
    /// The kernel to print; gemm is the variant that a large A times transposed B gets [default: list them all]
    pub name: Option<String>,
    /// The type of its inputs [default: the first that it has]
    #[arg(long = "type", value_parser = float, value_name = "T")]
    pub ty: Option<ElementType>,
    /// wgsl, or a HIP target such as gfx942 or sm_90
    #[arg(long, default_value = "wgsl", value_name = "T")]
    pub target: String,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Level {
    /// Every kernel variant, on small inputs
    Quick,
    /// Also every pair of options, and large inputs
    Full,
}

#[derive(Args)]
pub struct Check {
    /// Run only the cases whose name contains this
    pub filter: Option<String>,
    /// How much of the suite to run
    #[arg(long, value_enum, default_value = "quick")]
    pub level: Level,
    /// The seed of the random inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
}

#[derive(Args)]
pub struct Gemm {
    /// The left factor: Matrix Market, .npy, .npz, .tar.gz or a column of numbers; - is standard input
    pub a: PathBuf,
    /// The right factor
    pub b: PathBuf,
    /// Where to write the product: .npy, or else Matrix Market; - is standard output
    #[arg(short, long, value_name = "D")]
    pub output: PathBuf,
    #[arg(long = "type", value_parser = float, value_name = "T", help = format!(
        "The type of A and B: {} [default: f64 or c64; 32 bits if the files or --out-type are that narrow]",
        Vec::from_iter(TYPES.iter().map(|ty| ty.name())).join(" ")
    ))]
    pub ty: Option<ElementType>,
    /// Quantizes A from f32, along k: mxfp8, mxfp4, nvfp4, e4m3-blocks, int8, int4 and others. --type is then B's
    #[arg(long, value_name = "F")]
    pub a_format: Option<BlockFormat>,
    /// The same for B
    #[arg(long, value_name = "F")]
    pub b_format: Option<BlockFormat>,
    /// The type of the product [default: that of A and B, or f32 if they are narrower]
    #[arg(long, value_parser = float, value_name = "T")]
    pub out_type: Option<ElementType>,
    /// Multiplies A
    #[arg(long, value_parser = scale, value_name = "X", allow_hyphen_values = true)]
    pub scale_a: Option<f64>,
    /// Multiplies B
    #[arg(long, value_parser = scale, value_name = "X", allow_hyphen_values = true)]
    pub scale_b: Option<f64>,
    /// Multiplies the product before it is rounded
    #[arg(long, value_parser = scale, value_name = "X", allow_hyphen_values = true)]
    pub scale_d: Option<f64>,
}

#[derive(Args)]
pub struct System {
    /// The square matrix: Matrix Market, .npy, .npz or .tar.gz; - is standard input
    pub a: PathBuf,
    /// The right-hand sides, one a column [default: a column of ones]
    #[arg(long, value_name = "B")]
    pub rhs: Option<PathBuf>,
    /// Where to write the solution: .npy, or else Matrix Market; - is standard output
    #[arg(short, long, value_name = "X")]
    pub output: PathBuf,
}

impl System {
    pub fn inputs(&self) -> Vec<&Path> {
        [&*self.a].into_iter().chain(self.rhs.as_deref()).collect()
    }
}

#[derive(Args)]
pub struct Trsm {
    #[command(flatten)]
    pub system: System,
    /// Use the upper triangle of a matrix that has both [default: the only one, or else the lower]
    #[arg(long)]
    pub upper: bool,
    /// Take the diagonal as all ones
    #[arg(long)]
    pub unit_diagonal: bool,
    /// Solve with the triangle's transpose
    #[arg(long, conflicts_with = "adjoint")]
    pub transpose: bool,
    /// Solve with the triangle's conjugate transpose
    #[arg(long)]
    pub adjoint: bool,
    /// f32, f64, c32 or c64 [default: f64 or c64; 32 bits if the files are that narrow]
    #[arg(long = "type", value_parser = float, value_name = "T")]
    pub ty: Option<ElementType>,
}

#[derive(Args)]
pub struct Solve {
    #[command(flatten)]
    pub system: System,
    /// [default: the one that is likely to finish first on this matrix, then others in turn]
    #[arg(long, value_enum)]
    pub method: Option<Method>,
    /// [default: chosen in the same way]
    #[arg(long, value_enum)]
    pub precond: Option<Precond>,
    /// The true relative residual to reach
    #[arg(long, default_value = "1e-6", value_parser = tolerance, allow_hyphen_values = true, value_name = "X")]
    pub rtol: f64,
    /// A residual of this 2-norm is a success too
    #[arg(long, default_value = "0", value_parser = tolerance, allow_hyphen_values = true, value_name = "X")]
    pub atol: f64,
    /// The most iterations for each method tried [default: 10000, and a choice that is too slow for that ends early]
    #[arg(long, value_parser = positive(), value_name = "N")]
    pub max_iterations: Option<u64>,
    /// Draw the residual against the steps, also if the solve fails
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// The steps between restarts of GMRES and FGMRES
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1000), value_name = "N")]
    pub restart: u64,
    /// f32, f64, c32 or c64 [default: f64, or c64 for a complex file]
    #[arg(long = "type", value_parser = float, value_name = "T")]
    pub ty: Option<ElementType>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    /// Conjugate gradients, for a symmetric positive definite matrix
    Cg,
    /// For a symmetric matrix that need not be definite
    Minres,
    /// For any matrix, in little memory
    Bicgstab,
    /// For any matrix; the slowest, and the most robust
    Gmres,
    /// Flexible GMRES, which keeps twice the vectors
    Fgmres,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Precond {
    /// No preconditioner
    None,
    /// The diagonal
    Jacobi,
    /// Incomplete LU
    Ilu0,
    /// Incomplete Cholesky, for a symmetric positive definite matrix
    Ic0,
    /// Threshold ILU after a matching, for a matrix whose diagonal is weak or missing
    Ilut,
    /// Algebraic multigrid, for a large matrix like that of diffusion
    Amg,
}

/// A choice as it is spelled on the command line.
pub fn name(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map_or_else(String::new, |value| value.get_name().to_owned())
}

#[derive(Args)]
pub struct Bench {
    /// Time to spend on each measurement, half of it warming up
    #[arg(long, global = true, default_value = "1", value_parser = seconds, value_name = "S")]
    pub seconds: Duration,
    /// The type of the inputs
    #[arg(long = "type", global = true, default_value = "f32", value_parser = float, value_name = "T")]
    pub ty: ElementType,
    #[command(subcommand)]
    pub routine: Routine,
}

#[derive(Subcommand)]
pub enum Routine {
    /// Time products [default size: 1024]
    Gemm(Shapes),
    /// Time dot products
    Dot {
        /// Vector lengths
        #[arg(default_value = "16777216", value_parser = positive(), value_name = "N")]
        lengths: Vec<u64>,
        /// Pairs of vectors in a batch
        #[arg(long, default_value_t = 1, value_parser = positive(), value_name = "N")]
        batch: u64,
    },
    /// Time solves with a lower triangle
    Trsm {
        /// Grids for a Laplacian, such as 1024x1024 or 128x128x128, or matrix files
        #[arg(default_value = "512x512", value_name = "GRID|FILE", value_parser = subject)]
        subjects: Vec<Subject>,
        /// The number of right-hand sides
        #[arg(long, default_value_t = 1, value_parser = positive(), value_name = "N")]
        columns: u64,
    },
}

#[derive(Args)]
pub struct Shapes {
    /// Sizes as N or MxNxK, or CSV files with the columns m,n,k[,trans_a,trans_b,batch,order]
    #[arg(value_name = "SIZE|FILE", value_parser = subject)]
    pub subjects: Vec<Subject>,
    /// Store A transposed, for the sizes given here
    #[arg(long)]
    pub trans_a: bool,
    /// Store B transposed, for the sizes given here
    #[arg(long)]
    pub trans_b: bool,
    /// Products in a batch, for the sizes given here
    #[arg(long, default_value_t = 1, value_parser = positive(), value_name = "N")]
    pub batch: u64,
}

/// With no sizes, it takes some squares and some products of a few rows.
#[derive(Args)]
pub struct Tune {
    #[command(flatten)]
    pub shapes: Shapes,
    /// The types of the inputs, separated by commas
    #[arg(long = "type", default_value = "f32,f16", value_delimiter = ',', value_parser = float, value_name = "T")]
    pub types: Vec<ElementType>,
    /// A block format such as mxfp8, or a type of its own, for A. --type is then B's
    #[arg(long, value_name = "F")]
    pub a_format: Option<InputType>,
    /// The same for B
    #[arg(long, value_name = "F")]
    pub b_format: Option<InputType>,
    /// Time to spend on each algorithm
    #[arg(long, default_value = "0.2", value_parser = seconds, value_name = "S")]
    pub seconds: Duration,
}

#[derive(Args)]
pub struct Replay {
    /// What a program wrote with ROCBLAS_LAYER=2 or HIPBLASLT_LOG_MASK=32
    pub log: PathBuf,
    /// Time to spend on each distinct call, half of it warming up
    #[arg(long, default_value = "0.5", value_parser = seconds, value_name = "S")]
    pub seconds: Duration,
}

#[derive(Args)]
pub struct Report {
    /// Where to write it; - is standard output
    #[arg(short, long, default_value = "wavelin-report.md", value_name = "FILE.md")]
    pub output: PathBuf,
    /// The most time to spend; a slow device gets less work
    #[arg(long, default_value = "300", value_parser = up_to_a_day, value_name = "S")]
    pub seconds: Duration,
    /// Be the process that does a report's work on the device
    #[arg(long, hide = true)]
    pub worker: bool,
}

/// What to measure: numbers joined by `x`, or else a file.
#[derive(Clone)]
pub enum Subject {
    Sizes(Vec<u64>),
    File(PathBuf),
}

fn subject(text: &str) -> Result<Subject, String> {
    match text.split(['x', 'X']).map(str::parse).collect::<Result<Vec<u64>, _>>() {
        Ok(sizes) if sizes.contains(&0) => Err("sizes must be positive".into()),
        Ok(sizes) => Ok(Subject::Sizes(sizes)),
        Err(_) => Ok(Subject::File(text.into())),
    }
}

fn positive() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(1..)
}

fn scale(text: &str) -> Result<f64, String> {
    wavelin::__private::files::real(text).and_then(|scale| match scale.is_finite() {
        true => Ok(scale),
        false => Err("expected a finite number".into()),
    })
}

fn float(text: &str) -> Result<ElementType, String> {
    let names = Vec::from_iter(TYPES.iter().map(|ty| ty.name())).join(", ");
    let ty = text.parse().ok().filter(|ty| TYPES.contains(ty));
    ty.ok_or(format!("`{text}` is not an element type; the types are {names}"))
}

fn tolerance(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&tolerance: &f64| tolerance >= 0.0 && tolerance.is_finite())
        .ok_or("expected a number that is not negative, such as 1e-8".into())
}

fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds, such as 0.5".into())
}

fn up_to_a_day(text: &str) -> Result<Duration, String> {
    let is_sensible = |time: &Duration| !time.is_zero() && *time <= Duration::from_secs(86_400);
    seconds(text).ok().filter(is_sensible).ok_or("expected a positive number of seconds, up to 86400".into())
}
