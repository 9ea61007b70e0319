//! A random mixture of experts in bf16.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use rayon::prelude::*;

use super::dense::check_sizes;
use super::{Measured, Measurement, meanwhile, time};
use crate::tools::suite::Checked;
use crate::tools::suite::oracle::{Reference, Sums};
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::{Device, ElementType, Gemm, Groups, MatLayout, Result, bf16};

/// One weight of n by k, and the rows of A that meet it.
struct Expert {
    rows: Range<u64>,
    a: Sample<bf16>,
    b: Sample<bf16>,
}

/// The inputs of `D[R, :] = A[R, :] B[g]ᵀ`, all packed and row-major.
pub struct ExpertsInput {
    experts: Vec<Expert>,
    /// The rows of all the groups, n and k.
    pub sizes: [u64; 3],
}

impl ExpertsInput {
    /// The rows are shared out in proportion to 1/4, 1/5 and so on.
    pub fn new(count: u64, sizes @ [m, n, k]: [u64; 3], device: &Device) -> Result<Self> {
        let ty = ElementType::Bf16;
        check_sizes(device, &[("a", [1, m, k], ty), ("b", [count, n, k], ty), ("d", [1, m, n], ty)])?;
        let share = |groups: u64| (0..groups).map(|group| 1.0 / (group + 4) as f64).sum::<f64>();
        let edge = |group| (m as f64 * share(group) / share(count)).round() as u64;
        let draw = |group| {
            let (rows, rng) = (edge(group)..edge(group + 1), &mut Rng::with_seed(group));
            let a = Sample::new(Grid::packed(1, rows.end - rows.start, k), Values::Random, rng);
            Expert { rows, a, b: Sample::new(Grid::packed(1, n, k).t(), Values::Random, rng) }
        };
        Ok(Self { experts: (0..count).into_par_iter().map(draw).collect(), sizes })
    }

    /// Each group's rows.
    pub fn groups(&self) -> impl Iterator<Item = Range<u64>> {
        self.experts.iter().map(|expert| expert.rows.clone())
    }

    /// A, and all the weights.
    pub fn inputs(&self) -> [Vec<bf16>; 2] {
        let joined = |part: fn(&Expert) -> &[bf16]| Vec::from_iter(self.experts.iter().map(part)).concat();
        [joined(|expert| &expert.a.data), joined(|expert| &expert.b.data)]
    }

    /// Bytes of A, the weights and D.
    pub fn bytes(&self) -> f64 {
        let [m, n, k] = self.sizes;
        2.0 * (m * k + self.experts.len() as u64 * n * k + m * n) as f64
    }

    /// Judges anyone's result on matrix cores.
    pub fn judge(&self, d: Vec<bf16>) -> Checked<f64> {
        let n = self.sizes[1];
        let judge = |Expert { rows, a, b }: &Expert| {
            let data = d[(rows.start * n) as usize..(rows.end * n) as usize].to_vec();
            Reference::plain(a, b, Sums::Truncated)
                .judge(&Sample { grid: Grid::packed(1, rows.end - rows.start, n), data })
        };
        self.experts.par_iter().map(judge).try_reduce(|| 0.0, |x, y| Ok(x.max(y)))
    }

    /// Checks and times the product on `device`. The weights are taken to be too large for its cache.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        let (q, [m, n, k], [a, b]) = (device.queue(), self.sizes, self.inputs());
        let (a, b, mut d) = (q.upload(&a)?, q.upload(&b)?, q.full(m * n, bf16::NAN)?);
        let ends = q.upload(&Vec::from_iter(self.groups().map(|rows| rows.end as i32)))?;
        let (weights, layout) = (MatLayout::row_major(n, k).packed(ends.len()), MatLayout::row_major(m, n));
        let gemm =
            Gemm::new(a.view(MatLayout::row_major(m, k))?, b.view(weights)?.t()).grouped(Groups::by_row_ends(&ends));
        let algorithm = Some(gemm.choice(device, d.view_mut(layout)?)?.name());
        gemm.run(q, d.view_mut(layout)?)?;
        let result = q.read(&d).wait()?;
        let timing = || time(duration, |_| gemm.run(q, d.view_mut(layout)?), || q.finish().wait());
        let (verdict, seconds) = meanwhile(|| self.judge(result), timing);
        let (seconds, flops) = (seconds?, 2.0 * (m * n * k) as f64);
        Ok(verdict.map(|error| Measurement { seconds, flops, bytes: self.bytes(), error, algorithm }))
    }
}
