//! Set-ups from arrays that are on the device, with no analysis kept from the call before.

use std::time::Duration;

use super::arrays::{CsrArrays, agree};
use super::generators::random_vector;
use crate::tools::suite::Checked;
use crate::tools::timing::{Measured, Measurement, time};
use crate::{Buffer, Csr, Device, Ilu0, IndexBase, Queue, Result, Triangle, Triangular};

/// A matrix, and a right-hand side for checking what is made of it.
#[allow(missing_docs)]
pub struct SetupInput {
    pub matrix: CsrArrays,
    pub b: Vec<f64>,
    preconditioned: Vec<f64>,
}

pub(super) struct OnDevice {
    offsets: Buffer<i32>,
    columns: Buffer<i32>,
    values: Buffer<f64>,
    pub b: Buffer<f64>,
}

impl OnDevice {
    pub fn new(q: &Queue, CsrArrays { offsets, columns, values }: &CsrArrays, b: &[f64]) -> Result<Self> {
        Ok(Self {
            offsets: q.upload(offsets)?,
            columns: q.upload(columns)?,
            values: q.upload(values)?,
            b: q.upload(b)?,
        })
    }

    /// An analysis is kept while any matrix has its pattern, so the last one must have been dropped.
    pub fn matrix(&self, q: &Queue) -> Result<Csr<f64>> {
        let shape = (self.b.len(), self.b.len());
        Csr::from_device(q, shape, &self.offsets, &self.columns, &self.values, IndexBase::Zero).wait()
    }
}

impl SetupInput {
    /// Draws b.
    pub fn new(matrix: CsrArrays) -> Self {
        let b = random_vector(matrix.order(), 3);
        Self { preconditioned: matrix.solve_ilu0(&b), matrix, b }
    }

    /// Judges anyone's `(L U)⁻¹ b`, which takes the factors and both triangular plans.
    pub fn judge(&self, x: Vec<f64>) -> Checked<f64> {
        agree("the solve with the factors", &x, &self.preconditioned)
    }

    fn check_factors(&self, q: &Queue, factors: Ilu0<f64>, b: &Buffer<f64>) -> Result<Checked<f64>> {
        let mut x = q.full(b.len(), f64::NAN)?;
        factors.solve(q, b, &mut x)?;
        Ok(self.judge(q.read(&x).wait()?))
    }

    fn timed(
        &self,
        q: &Queue,
        duration: Duration,
        verdict: Checked<f64>,
        call: impl FnMut(usize) -> Result<()>,
    ) -> Measured {
        let error = match verdict {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let seconds = time(duration, call, || q.finish().wait())?;
        Ok(Ok(Measurement { seconds, flops: 0.0, bytes: self.matrix.bytes(), error, algorithm: None }))
    }

    /// Checks and times `Csr::from_device` followed by `Ilu0::factor`, and the dropping of both.
    pub fn measure_ilu0(&self, device: &Device, duration: Duration) -> Measured {
        let q = device.queue();
        let arrays = OnDevice::new(q, &self.matrix, &self.b)?;
        let factor = || Ilu0::factor(q, &arrays.matrix(q)?).wait();
        self.timed(q, duration, self.check_factors(q, factor()?, &arrays.b)?, |_| factor().map(drop))
    }

    /// As `measure_ilu0`, with a product, and the analysis of the lower triangle and a solve with it.
    pub fn measure_everything(&self, device: &Device, duration: Duration) -> Measured {
        let q = device.queue();
        let arrays = OnDevice::new(q, &self.matrix, &self.b)?;
        let (b, blank) = (&arrays.b, || q.full(arrays.b.len(), f64::NAN));
        let (mut product, mut solution) = (blank()?, blank()?);
        let everything = |product: &mut Buffer<f64>, solution: &mut Buffer<f64>| {
            let a = arrays.matrix(q)?;
            q.spmv(1.0, &a, b, 0.0, product)?;
            Triangular::new(&a, Triangle::Lower).analyze(q).wait()?.solve(q, 1.0, b, solution)?;
            Ilu0::factor(q, &a).wait()
        };
        let verdict = self
            .check_factors(q, everything(&mut product, &mut solution)?, b)?
            .and(agree("A b", &q.read(&product).wait()?, &self.matrix.multiply(&self.b)))
            .and(agree("the triangular solve", &q.read(&solution).wait()?, &self.matrix.solve_lower(&self.b)));
        self.timed(q, duration, verdict, |_| everything(&mut product, &mut solution).map(drop))
    }
}

#[test]
fn the_plain_loops_agree_with_the_library() -> Checked {
    let device = Device::open_with(crate::Selector::Cpu).wait()?;
    for matrix in [CsrArrays::grid(&[5, 4, 3]), CsrArrays::cross(41)] {
        SetupInput::new(matrix).measure_everything(&device, Duration::ZERO)??;
    }
    Ok(())
}
