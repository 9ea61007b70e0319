//! A fixed number of steps of plain conjugate gradients on a grid's Laplacian, from x = 0.

use std::time::Duration;

use super::arrays::{CsrArrays, agree};
use super::generators::random_vector;
use crate::tools::suite::{Checked, Fault};
use crate::tools::timing::{Measured, Measurement, time};
use crate::{Buffer, Device, HostCsr, Krylov, Result};

/// A system whose solution is random.
#[allow(missing_docs)]
pub struct CgInput {
    pub matrix: CsrArrays,
    pub b: Vec<f64>,
    host: HostCsr<f64>,
    solution: Vec<f64>,
    after_short: Vec<f64>,
    /// At least the root of the condition number.
    root_condition: f64,
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn plain_cg(matrix: &CsrArrays, b: &[f64], steps: u64) -> Vec<f64> {
    let (mut x, mut r, mut p, mut square) = (vec![0.0; b.len()], b.to_vec(), b.to_vec(), dot(b, b));
    for _ in 0..steps {
        let w = matrix.multiply(&p);
        let alpha = square / dot(&p, &w);
        x.iter_mut().zip(&p).for_each(|(x, p)| *x += alpha * p);
        r.iter_mut().zip(&w).for_each(|(r, w)| *r -= alpha * w);
        let before = std::mem::replace(&mut square, dot(&r, &r));
        p.iter_mut().zip(&r).for_each(|(p, r)| *p = r + square / before * *p);
    }
    x
}

impl CgInput {
    /// The steps of the solve that counts.
    pub const LONG: u64 = 200;
    /// Those of one that the host has the time to repeat.
    pub const SHORT: u64 = 20;

    /// For a grid with these sides.
    pub fn new(sides: &[i32]) -> Result<Self> {
        let matrix = CsrArrays::grid(sides);
        let solution = random_vector(matrix.order(), 3);
        let b = matrix.multiply(&solution);
        let longest = f64::from(sides.iter().copied().fold(1, i32::max));
        let root_condition = (std::f64::consts::FRAC_PI_2 / (longest + 1.0)).tan().recip();
        Ok(Self {
            host: matrix.host()?,
            after_short: plain_cg(&matrix, &b, Self::SHORT),
            matrix,
            b,
            solution,
            root_condition,
        })
    }

    /// Judges anyone's x after `SHORT` steps, against the host's, and after `LONG`, against the bound that CG's error
    /// obeys in A's norm.
    pub fn judge(&self, short: &[f64], long: &[f64]) -> Checked<f64> {
        let worst = agree("the short solve", short, &self.after_short)?;
        let [short, long] = [short, long].map(|x| {
            let error = Vec::from_iter(x.iter().zip(&self.solution).map(|(x, wanted)| x - wanted));
            dot(&error, &self.matrix.multiply(&error)).sqrt()
        });
        // The long solve does at least as well as a restart from the short one. Rounding sets a floor.
        let rate = (self.root_condition - 1.0) / (self.root_condition + 1.0);
        let allowed = short * (2.0 * rate.powi((Self::LONG - Self::SHORT) as i32)).max(1e-9);
        match long <= allowed {
            true => Ok(worst.max(long / allowed)),
            false => Err(Fault::Failed(format!("the long solve's error is {long:e}, but CG's is at most {allowed:e}"))),
        }
    }

    /// Checks whole solves on `device`, and gives the time of a `LONG` one divided by its steps. In place of an
    /// algorithm, it says what one more step costs and how long a solve of one step takes.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        let q = device.queue();
        let (a, b, mut x) = (self.host.upload(q)?, q.upload(&self.b)?, q.zeros(self.b.len() as u64)?);
        let solve = |steps: u64, x: &mut Buffer<f64>| {
            q.fill(&mut *x, 0.0)?;
            Krylov::cg(&a).steps(steps).solve(q, &b, x).wait().map(|report| report.iterations as f64)
        };
        let mut result = |steps| Ok::<_, crate::Error>((solve(steps, &mut x)?, q.read(&x).wait()?));
        let ((few, short), (many, long)) = (result(Self::SHORT)?, result(Self::LONG)?);
        let error = match self.judge(&short, &long) {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let mut timed = |steps, duration| time(duration, |_| solve(steps, &mut x).map(drop), || q.finish().wait());
        let (long, short, one) =
            (timed(Self::LONG, duration)?, timed(Self::SHORT, duration / 3)?, timed(1, duration / 3)?);
        let marginal = (long - short) / (many - few);
        let remark =
            format!("({:.4} ms for each further step, {:.4} ms for a solve of one)", marginal * 1e3, one * 1e3);
        let flops = (2 * self.matrix.values.len() + 10 * self.b.len()) as f64;
        Ok(Ok(Measurement { seconds: long / many, flops, bytes: self.matrix.bytes(), error, algorithm: Some(remark) }))
    }
}

#[test]
fn a_solve_that_stops_early_is_refused() -> Result<()> {
    let input = CgInput::new(&[64, 64])?;
    let passes = |steps: [u64; 2]| {
        let [short, long] = steps.map(|steps| plain_cg(&input.matrix, &input.b, steps));
        input.judge(&short, &long).is_ok()
    };
    assert_eq!([[20, 200], [19, 200], [20, 100]].map(passes), [true, false, false]);
    Ok(())
}
