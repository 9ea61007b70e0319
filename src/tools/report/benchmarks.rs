//! The timings of a report, each at a ladder of sizes.

use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use web_time::Instant;

use crate::base::error::error;
use crate::tools::suite::{Checked, Fault};
use crate::tools::timing::{DotInput, GemmInput, GemmShape, Measured, SolveInput, laplacian};
use crate::tools::timing::{timing, vendor_library, while_awaiting};
use crate::{Algorithm, Complex32, Device, Element, ErrorKind, F8E4M3, F8E4M3Fnuz, Field, Result, bf16, f16};

/// The rung of the full size. Each rung below it halves the sides.
pub(super) const TOP: u32 = 6;

#[derive(Clone, Copy)]
enum Size {
    Gemm(GemmShape),
    Dot { n: u64, batch: u64 },
    Trsm { side: u64, axes: usize, columns: u64 },
}

/// One algorithm's time, on a result that was right.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Timed {
    pub seconds: f64,
    pub algorithm: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Figures {
    pub ours: Timed,
    /// Where the vendor's library is listed: its time, or why it has none.
    pub vendor: Option<Result<Timed, String>>,
    pub flops: f64,
    pub bytes: f64,
    /// The seconds that the host took to draw the inputs.
    pub drawing: f64,
}

type Measuring<'a> = LocalBoxFuture<'a, Result<Checked<Figures>>>;
type Measure = fn(&Device, Size, Duration) -> Measuring<'_>;

pub(super) struct Benchmark {
    /// The routine and its type.
    pub name: &'static str,
    measure: Measure,
    /// Given 2 to the power of the rung.
    size: fn(u64) -> Size,
}

fn by_transposed(m: u64, n: u64, k: u64) -> Size {
    Size::Gemm(GemmShape { trans_b: true, ..GemmShape::new(m, n, k) })
}

fn square(scale: u64) -> Size {
    by_transposed(64 * scale, 64 * scale, 64 * scale)
}

fn untransposed(scale: u64) -> Size {
    Size::Gemm(GemmShape::new(64 * scale, 64 * scale, 64 * scale))
}

fn skinny<const ROWS: u64>(scale: u64) -> Size {
    by_transposed(ROWS, 224 * scale, 64 * scale)
}

fn tiny(scale: u64) -> Size {
    Size::Gemm(GemmShape { batch: 250_000 * scale * scale / 4096, ..GemmShape::new(4, 6, 5) })
}

fn cube<const COLUMNS: u64>(scale: u64) -> Size {
    Size::Trsm { side: 2 * scale, axes: 3, columns: COLUMNS }
}

const fn row(name: &'static str, measure: Measure, size: fn(u64) -> Size) -> Benchmark {
    Benchmark { name, measure, size }
}

/// Those that say most come first, with each routine among them, in case time runs out. An FP8 result would saturate,
/// so those products give f16.
pub(super) const BENCHMARKS: [Benchmark; 17] = [
    row("gemm f32", gemm::<f32, f32>, square),
    row("gemm f16", gemm::<f16, f16>, square),
    row("dot f32", dot, |scale| Size::Dot { n: 16384 * scale * scale, batch: 1 }),
    row("trsm f32", trsm::<f32>, |scale| Size::Trsm { side: 16 * scale, axes: 2, columns: 1 }),
    row("gemm bf16", gemm::<bf16, bf16>, square),
    row("gemm e4m3", gemm::<F8E4M3, f16>, square),
    row("gemm e4m3fnuz", gemm::<F8E4M3Fnuz, f16>, square),
    row("gemm f64", gemm::<f64, f64>, square),
    row("gemm f16", gemm::<f16, f16>, untransposed),
    row("gemm f16", gemm::<f16, f16>, skinny::<1>),
    row("gemm f16", gemm::<f16, f16>, skinny::<16>),
    row("gemm e4m3", gemm::<F8E4M3, f16>, skinny::<16>),
    row("gemm f32", gemm::<f32, f32>, tiny),
    row("gemm c32", gemm::<Complex32, Complex32>, square),
    row("dot f32", dot, |scale| Size::Dot { n: 1024, batch: 16 * scale * scale }),
    row("trsm f64", trsm::<f64>, cube::<1>),
    row("trsm f32", trsm::<f32>, cube::<16>),
];

impl Benchmark {
    fn at(&self, rung: u32) -> Size {
        (self.size)(1 << rung)
    }

    /// The size as `wavelin bench` prints it.
    pub fn case(&self, rung: u32) -> String {
        let times = |count: u64| if count == 1 { String::new() } else { format!(" x{count}") };
        match self.at(rung) {
            Size::Gemm(shape) => shape.to_string(),
            Size::Dot { n, batch } => format!("{n}{}", times(batch)),
            Size::Trsm { side, axes, columns } => {
                format!("{} grid{}", vec![side.to_string(); axes].join("x"), times(columns))
            }
        }
    }

    pub fn title(&self, rung: u32) -> String {
        format!("{} {}", self.name, self.case(rung))
    }

    /// Numbers in proportion to the device's work and to the host's.
    pub fn work(&self, rung: u32) -> [f64; 2] {
        let work = match self.at(rung) {
            Size::Gemm(GemmShape { m, n, k, batch, .. }) => [batch * m * n * k, batch * (m * k + k * n + m * n)],
            Size::Dot { n, batch } => [n * batch; 2],
            Size::Trsm { side, axes, .. } => [side.pow(axes as u32); 2],
        };
        work.map(|amount| amount as f64)
    }

    /// A size or a type that the device refuses, or has no memory for, is unsupported.
    pub async fn measure(&self, device: &Device, rung: u32, duration: Duration) -> Checked<Figures> {
        (self.measure)(device, self.at(rung), duration).await.unwrap_or_else(|error| match error.kind() {
            ErrorKind::Unsupported | ErrorKind::OutOfMemory => Err(Fault::Unsupported(error.to_string())),
            _ => Err(error.into()),
        })
    }
}

fn drawn<I>(draw: impl FnOnce() -> Result<I>) -> Result<(I, f64)> {
    let start = Instant::now();
    Ok((draw()?, start.elapsed().as_secs_f64()))
}

fn figures(measured: Measured, drawing: f64) -> Result<Checked<Figures>> {
    Ok(measured?.map(|it| Figures {
        ours: Timed { seconds: it.seconds, algorithm: it.algorithm },
        vendor: None,
        flops: it.flops,
        bytes: it.bytes,
        drawing,
    }))
}

fn dot(device: &Device, size: Size, duration: Duration) -> Measuring<'_> {
    let Size::Dot { n, batch } = size else { unreachable!("the table gives each routine its own sizes") };
    Box::pin(async move {
        let (input, drawing) = drawn(|| DotInput::<f32>::new(n, batch, device))?;
        figures(input.measuring(device, duration).await, drawing)
    })
}

fn trsm<S: Field>(device: &Device, size: Size, duration: Duration) -> Measuring<'_> {
    let Size::Trsm { side, axes, columns } = size else { unreachable!("the table gives each routine its own sizes") };
    Box::pin(async move {
        let (input, drawing) = drawn(|| SolveInput::new(laplacian::<S>(&vec![side; axes])?, columns))?;
        figures(input.measuring(device, duration, None).await, drawing)
    })
}

fn gemm<T: Element, O: Element<Compute = T::Compute>>(
    device: &Device,
    size: Size,
    duration: Duration,
) -> Measuring<'_> {
    let Size::Gemm(shape) = size else { unreachable!("the table gives each routine its own sizes") };
    Box::pin(both_sides::<T, O>(device, shape, duration))
}

/// Ours and the vendor's are pinned, since a tuning file may have made either of them the default.
async fn both_sides<T: Element, O: Element<Compute = T::Compute>>(
    device: &Device,
    shape: GemmShape,
    duration: Duration,
) -> Result<Checked<Figures>> {
    let (input, drawing) = drawn(|| GemmInput::<T, O>::new(shape, device))?;
    let (q, mut sets, layout) = (device.queue(), input.upload(device)?, input.d.matrices());
    let (a, b, d) = &mut sets[0];
    let (vendors, own): (Vec<_>, Vec<_>) = input
        .gemm(a, b)?
        .algorithms(device, d.view_mut(layout)?)?
        .into_iter()
        .partition(Algorithm::uses_vendor_library);

    let mut measure = async |algorithm: &Algorithm| -> Result<Checked<Timed>> {
        let (count, (a, b, d)) = (sets.len(), &mut sets[0]);
        q.fill(&mut *d, O::narrow(f64::NAN))?;
        input.gemm(a, b)?.algorithm(algorithm).run(q, d.view_mut(layout)?)?;
        let result = q.read(&*d).await?;
        let call = async |i: usize| {
            let (a, b, d) = &mut sets[i % count];
            input.gemm(a, b)?.algorithm(algorithm).run(q, d.view_mut(layout)?)
        };
        let judge = || input.judge(result, algorithm.uses_matrix_cores());
        let (verdict, seconds) = while_awaiting(judge, timing(duration, call, async || q.finish().await)).await;
        let library = algorithm.uses_vendor_library().then(|| vendor_library(device)).flatten();
        let name = library.map_or(algorithm.name(), |library| format!("{algorithm} ({library})"));
        let timed = Timed { seconds: seconds?, algorithm: Some(name) };
        Ok(verdict.map(|_| timed).map_err(|fault| Fault::Failed(format!("{algorithm}: {fault}"))))
    };
    // As in an unpinned call, a barred kernel gives way to the next.
    let mut ours = Err(error!(Unsupported, "no algorithm is listed"));
    for algorithm in &own {
        if ours.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unsupported) {
            ours = measure(algorithm).await;
        }
    }
    let flops = if T::TYPE.is_complex() { 8.0 } else { 2.0 } * (input.d.len * shape.k) as f64;
    let ours = match ours? {
        Ok(ours) => ours,
        Err(fault) => return Ok(Err(fault)),
    };
    let mut vendor = None;
    if let Some(algorithm) = vendors.first() {
        let timed = measure(algorithm).await.unwrap_or_else(|error| Err(error.into()));
        vendor = Some(timed.map_err(|fault| fault.to_string()));
    }
    Ok(Ok(Figures { ours, vendor, flops, bytes: input.bytes(), drawing }))
}
