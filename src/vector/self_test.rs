//! The known answer that a wide reduction must give before its first use.

use num_complex::Complex64;

use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::shape::{Axis, Shape};
use crate::op::{Dot, DotKernel, GROUP, Op, Reduction};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

/// Several trips, and a last load that is cut short.
const N: u64 = 5 * 16 * GROUP + 3;

/// NaN fills the room between two vectors.
const PITCH: u64 = N.next_multiple_of(16);

/// Where each vector of x has its one largest element, and what that is. Each is in another trip and another lane.
const PEAKS: [(u64, f64); 4] = [(0, 5.0), (N / 3 / 4 * 4 + 1, -6.0), (N - 4, 7.0), (N - 1, -8.0)];

// Every value is exact in every type.
fn x(entry: usize, i: u64) -> f64 {
    if i == PEAKS[entry].0 { PEAKS[entry].1 } else { (i % 7) as f64 - 4.0 }
}

fn y(_: usize, i: u64) -> f64 {
    (i % 11) as f64 - 4.0
}

/// Enqueues a reduction of a few vectors with exactly this compiled kernel.
pub(super) fn run(queue: &Queue, kernel: DotKernel) -> Result<Pending<'static, bool>> {
    let count = PEAKS.len() as u64;
    let upload = |value: fn(usize, u64) -> f64| {
        let padded = |at| if at % PITCH < N { value((at / PITCH) as usize, at % PITCH) } else { f64::NAN };
        let values: Vec<_> = (0..count * PITCH).map(padded).map(Complex64::from).collect();
        let shape = Shape { batch: Axis { len: count, stride: PITCH as i64 }, ..Shape::packed(1, N, 1) };
        queue.upload_as(kernel.input, &values).map(|operand| operand.reshaped(shape))
    };
    let wanted: [Complex64; PEAKS.len()] = std::array::from_fn(|entry| match kernel.reduction {
        Reduction::Largest => PEAKS[entry].1.abs().into(),
        Reduction::Dot => (0..N).map(|i| x(entry, i) * y(entry, i)).sum::<f64>().into(),
        _ => (0..N).map(|i| x(entry, i) * x(entry, i)).sum::<f64>().into(),
    });
    let x = upload(x)?;
    let y = if kernel.reduction == Reduction::Dot { upload(y)? } else { x.clone() };
    let out = queue.upload_as(ElementType::F32, &[f64::NAN.into(); PEAKS.len()])?.reshaped(Shape::packed(count, 1, 1));
    queue.submit(&[Op::Dot(Dot {
        kernel,
        x,
        y,
        table: None,
        largest: None,
        root: false,
        team: GROUP,
        out: out.clone(),
    })])?;
    Ok(queue.read_span(&out).and_then(move |got| Ok(got == wanted)))
}
