//! The table of cases.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use wavelin::__private::suite::Model;
use wavelin::__private::timing::{
    self, CgInput, CsrArrays, DotInput, ExpertsInput, GemmInput, GemmShape, Measured, SetupInput, SolveInput,
    SpmvInput, UnlikeInput,
};
use wavelin::{BlockFormat, Device, Element, ElementType, F8E4M3, Field, HostCsr, Summation, bf16, f16};

use crate::vendor::Vendor;
use crate::{Outcome, budgets, multigrid};

pub struct Case {
    pub name: &'static str,
    pub needs_data: bool,
    /// Whether a budget takes the place of the vendor's time.
    pub is_budget: bool,
    pub run: fn(&Bench) -> Outcome<Timings>,
}

const fn case(name: &'static str, run: fn(&Bench) -> Outcome<Timings>) -> Case {
    Case { name, needs_data: false, is_budget: false, run }
}

const fn budget(name: &'static str, run: fn(&Bench) -> Outcome<Timings>) -> Case {
    Case { is_budget: true, ..case(name, run) }
}

pub const CASES: &[Case] = &[
    case("gemm-f32", |bench| worst(transpose_pairs().map(|shape| bench.gemm::<f32>(shape)))),
    case("gemm-f32-odd", |bench| bench.gemm::<f32>(GemmShape::new(4095, 4097, 4093))),
    Case { needs_data: true, ..case("gemm-f32-shapes", real_shapes::<f32>) },
    case("gemm-f64", |bench| bench.gemm::<f64>(transpose_pairs()[0])),
    case("gemm-f16", |bench| worst(transpose_pairs().map(|shape| bench.rested().gemm::<f16>(shape)))),
    case("gemm-bf16", |bench| bench.rested().gemm::<bf16>(transpose_pairs()[1])),
    Case { needs_data: true, ..case("gemm-bf16-shapes", real_shapes::<bf16>) },
    case("gemm-e4m3", |bench| bench.rested().scaled(transpose_pairs()[1], Summation::Full)),
    case("gemm-e4m3-short", |bench| bench.rested().scaled(transpose_pairs()[1], Summation::Short)),
    case("gemm-f16-skinny", |bench| worst([1, 16].map(|m| bench.gemm::<f16>(skinny(m))))),
    case("gemm-e4m3-skinny", |bench| bench.scaled(skinny(16), Summation::Full)),
    case("gemm-tiny-batch", |bench| bench.gemm::<f32>(GemmShape { batch: 250_000, ..GemmShape::new(4, 6, 5) })),
    case("dot-f32", |bench| bench.dot(1 << 27, 1)),
    case("dot-batched", |bench| worst([bench.dot(1024, 65536), bench.dot(65536, 1024)])),
    case("gemm-int8", int8),
    case("gemm-e4m3-blocks", |bench| block_fp8(bench, Summation::Full)),
    case("gemm-e4m3-blocks-short", |bench| block_fp8(bench, Summation::Short)),
    case("gemm-4bit-skinny", four_bits),
    case("gemm-experts-few", |bench| experts(bench, 512)),
    case("gemm-experts-many", |bench| experts(&bench.rested(), 16384)),
    case("trsv-2d", |bench| bench.solve("1024x1024", timing::laplacian::<f32>(&[1024; 2])?, 1)),
    case("trsv-3d", |bench| bench.solve("128x128x128", timing::laplacian::<f32>(&[128; 3])?, 1)),
    case("trsv-3d-f64", |bench| bench.solve("128x128x128", timing::laplacian::<f64>(&[128; 3])?, 1)),
    case("trsm-3d-16", |bench| bench.solve("128x128x128 x16", timing::laplacian::<f32>(&[128; 3])?, 16)),
    Case { needs_data: true, ..case("trsv-real", real_matrices) },
    case("trsv-3d-total", analysis_and_solves),
    case("ilu0-setup", ilu0_setup),
    case("spmv", sparse_products),
    case("cg-step-small", |bench| cg_step(bench, "128x128", &[128; 2])),
    case("cg-step", |bench| cg_step(bench, "128x128x128", &[128; 3])),
    budget("amg-2d", |bench| multigrid::poisson(bench, Model::SQUARE, 0.09)),
    budget("amg-3d", |bench| multigrid::poisson(bench, Model::CUBE, 0.22)),
    case("amg-table", multigrid::table),
    budget("budget-host", budgets::host_time),
    budget("budget-first-cold", |bench| budgets::first_calls(bench, false)),
    budget("budget-first-cached", |bench| budgets::first_calls(bench, true)),
    budget("budget-fused", budgets::fused_epilogue),
    budget("budget-tenfold", budgets::tenfold),
    budget("budget-tenfold-sparse", budgets::tenfold_sparse),
];

fn transpose_pairs() -> [GemmShape; 4] {
    [0, 1, 2, 3].map(|i| GemmShape { trans_a: i & 2 != 0, trans_b: i & 1 != 0, ..GemmShape::new(4096, 4096, 4096) })
}

fn skinny(m: u64) -> GemmShape {
    GemmShape { trans_b: true, ..GemmShape::new(m, 14336, 4096) }
}

fn real_shapes<T: Element>(bench: &Bench) -> Outcome<Timings> {
    let shapes = timing::ShapesFile::open(&bench.data_path("gemm_shapes.csv"))?.shapes;
    geometric_mean(shapes.into_iter().map(|shape| bench.brief().gemm::<T>(shape)))
}

fn int8(bench: &Bench) -> Outcome<Timings> {
    let input = UnlikeInput::new([BlockFormat::INT8.into(); 2], transpose_pairs()[1], &bench.devices[0])?;
    bench.rested().compare(
        input.shape,
        |device| input.measure(device, bench.duration, Summation::Full),
        |vendor| vendor.int8(&input, bench.duration),
    )
}

fn block_fp8(bench: &Bench, summation: Summation) -> Outcome<Timings> {
    let formats = [BlockFormat::E4M3_GROUPS, BlockFormat::E4M3_BLOCKS].map(Into::into);
    let input = UnlikeInput::new(formats, transpose_pairs()[1], &bench.devices[0])?;
    bench.rested().compare(
        input.shape,
        |device| input.measure(device, bench.duration, summation),
        |vendor| vendor.block_fp8(&input, bench.duration),
    )
}

/// The vendor has no such format, so it multiplies weights of the same shape in bf16.
fn four_bits(bench: &Bench) -> Outcome<Timings> {
    let (device, mut runs) = (&bench.devices[0], Vec::new());
    for shape in [1, 16].map(skinny) {
        let dense = GemmInput::<bf16>::new(shape, device)?;
        for format in [BlockFormat::MXFP4, BlockFormat::INT4] {
            let input = UnlikeInput::<bf16>::new([ElementType::Bf16.into(), format.into()], shape, device)?;
            runs.push(bench.compare(
                format!("{shape} by {format}"),
                |device| input.measure(device, bench.duration, Summation::Full),
                |vendor| vendor.gemm(&dense, bench.duration),
            ));
        }
    }
    worst(runs)
}

fn experts(bench: &Bench, rows: u64) -> Outcome<Timings> {
    let input = ExpertsInput::new(64, [rows, 1408, 2048], &bench.devices[0])?;
    bench.compare(
        format!("{rows} rows among 64 experts"),
        |device| input.measure(device, bench.duration),
        |vendor| vendor.experts(&input, bench.duration),
    )
}

fn real_matrices(bench: &Bench) -> Outcome<Timings> {
    let files = bench.data_path("matrices").read_dir()?;
    let mut paths = files.map(|file| Ok(file?.path())).collect::<Outcome<Vec<_>>>()?;
    paths.sort();
    let solve = |path: &PathBuf| {
        bench.brief().solve(path.file_name().unwrap_or_default().display(), timing::with_lower_pattern_of(path)?, 1)
    };
    geometric_mean(paths.iter().map(solve))
}

fn analysis_and_solves(bench: &Bench) -> Outcome<Timings> {
    const SOLVES: u64 = 100;
    let input = SolveInput::new(timing::laplacian::<f32>(&[128; 3])?, 1)?;
    bench.compare(
        format!("128x128x128, analysis and {SOLVES} solves"),
        |device| input.measure_with_analysis(device, bench.duration, SOLVES),
        |vendor| vendor.solve(&input, bench.duration, Some(SOLVES)),
    )
}

fn ilu0_setup(bench: &Bench) -> Outcome<Timings> {
    let input = SetupInput::new(CsrArrays::grid(&[128; 3]));
    bench.compare(
        "128x128x128",
        |device| input.measure_ilu0(device, bench.duration),
        |vendor| vendor.ilu0_setup(&input, bench.duration),
    )
}

fn sparse_products(bench: &Bench) -> Outcome<Timings> {
    let run = |label, matrix| {
        let input = SpmvInput::new(matrix)?;
        bench.compare(
            label,
            |device| input.measure(device, bench.duration),
            |vendor| vendor.spmv(&input, bench.duration),
        )
    };
    worst([
        run("1024x1024", CsrArrays::grid(&[1024; 2])),
        run("128x128x128", CsrArrays::grid(&[128; 3])),
        run("brick", CsrArrays::brick(48)),
        run("graph", CsrArrays::graph(1 << 20, 1 << 23)),
    ])
}

fn cg_step(bench: &Bench, label: &str, sides: &[i32]) -> Outcome<Timings> {
    let input = CgInput::new(sides)?;
    bench.compare(
        label,
        |device| input.measure(device, bench.duration),
        |vendor| vendor.cg_step(&input, bench.duration),
    )
}

/// Seconds for one call.
#[derive(Clone, Copy)]
pub struct Timing {
    pub ours: f64,
    pub peer: Option<f64>,
}

impl Timing {
    pub fn ratio(&self) -> Option<f64> {
        Some(self.peer? / self.ours)
    }
}

/// One for each device.
pub type Timings = Vec<Timing>;

/// Applies `merge` to each device's timings over several runs.
fn per_device(runs: impl IntoIterator<Item = Outcome<Timings>>, merge: fn(&[Timing]) -> Timing) -> Outcome<Timings> {
    let runs = runs.into_iter().collect::<Outcome<Vec<_>>>()?;
    let devices = runs.first().ok_or("the case has nothing to run")?.len();
    Ok((0..devices).map(|device| merge(&runs.iter().map(|run| run[device]).collect::<Vec<_>>())).collect())
}

pub fn worst(runs: impl IntoIterator<Item = Outcome<Timings>>) -> Outcome<Timings> {
    per_device(runs, |timings| {
        let merit = |timing: &Timing| timing.ratio().unwrap_or(-timing.ours);
        timings.iter().fold(timings[0], |worst, &next| if merit(&next) < merit(&worst) { next } else { worst })
    })
}

pub fn geometric_mean(runs: impl IntoIterator<Item = Outcome<Timings>>) -> Outcome<Timings> {
    per_device(runs, |timings| {
        let root = |logs: f64| (logs / timings.len() as f64).exp();
        let peer = timings.iter().map(|timing| timing.peer.map(f64::ln)).sum::<Option<f64>>();
        Timing { ours: root(timings.iter().map(|timing| timing.ours.ln()).sum()), peer: peer.map(root) }
    })
}

#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub devices: &'a [Device],
    pub vendor: Option<&'a Vendor>,
    pub data: Option<&'a Path>,
    pub duration: Duration,
    /// How long the card idles before each side is timed.
    pub rest: Duration,
}

impl Bench<'_> {
    /// For a mean over many inputs, which evens out noise by itself.
    pub fn brief(&self) -> Self {
        Self { duration: self.duration / 3, ..*self }
    }

    /// For work that draws more than a card's power limit. Its clock dips about a second after such work begins, which
    /// would fall on whichever side is timed second.
    fn rested(&self) -> Self {
        Self { rest: Duration::from_millis(1500), ..*self }
    }

    fn data_path(&self, name: &str) -> PathBuf {
        self.data.unwrap_or(Path::new("")).join(name)
    }

    /// Times one input on every side, and reports it on standard error.
    fn compare(
        &self,
        label: impl Display,
        ours: impl Fn(&Device) -> Measured,
        peer: impl Fn(&Vendor) -> Outcome<f64>,
    ) -> Outcome<Timings> {
        thread::sleep(self.rest);
        let peer = self.vendor.map(peer).transpose().map_err(|why| format!("{label}, vendor: {why}"))?;
        let timing = |device: &Device| {
            thread::sleep(self.rest);
            let result = ours(device)?.map_err(|fault| format!("{label}: {fault}"))?;
            let timing = Timing { ours: result.seconds, peer };
            let ratio = timing.ratio().map_or(String::new(), |ratio| format!(", ratio {ratio:.2}"));
            eprintln!(
                "  {label} on {}: {:.4} ms{ratio} {}",
                device.info().backend,
                result.seconds * 1e3,
                result.algorithm.unwrap_or_default()
            );
            Ok(timing)
        };
        self.devices.iter().map(timing).collect()
    }

    fn gemm<T: Element>(&self, shape: GemmShape) -> Outcome<Timings> {
        let input = GemmInput::<T>::new(shape, &self.devices[0])?;
        self.compare(shape, |device| input.measure(device, self.duration), |vendor| vendor.gemm(&input, self.duration))
    }

    /// FP8 with device scales, and f16 out.
    fn scaled(&self, shape: GemmShape, summation: Summation) -> Outcome<Timings> {
        let input = GemmInput::<F8E4M3, f16>::new(shape, &self.devices[0])?;
        let ours = |device: &Device| {
            input.measure_with(device, self.duration, |gemm, one| gemm.scale_a(one).scale_b(one).summation(summation))
        };
        self.compare(shape, ours, |vendor| vendor.scaled(&input, self.duration))
    }

    fn dot(&self, n: u64, batch: u64) -> Outcome<Timings> {
        let input = DotInput::<f32>::new(n, batch, &self.devices[0])?;
        self.compare(
            format!("{n} x{batch}"),
            |device| input.measure(device, self.duration),
            |vendor| vendor.dot(&input, self.duration),
        )
    }

    fn solve<S: Field>(&self, label: impl Display, matrix: HostCsr<S>, columns: u64) -> Outcome<Timings> {
        let input = SolveInput::new(matrix, columns)?;
        self.compare(
            label,
            |device| input.measure(device, self.duration),
            |vendor| vendor.solve(&input, self.duration, None),
        )
    }
}
