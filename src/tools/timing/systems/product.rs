//! The product of a sparse matrix and a random vector.

use std::time::Duration;

use super::arrays::{CsrArrays, agree};
use super::generators::random_vector;
use crate::tools::suite::Checked;
use crate::tools::timing::{Measured, Measurement, copies, time};
use crate::{Device, HostCsr, Result};

#[allow(missing_docs)]
pub struct SpmvInput {
    pub matrix: CsrArrays,
    pub x: Vec<f64>,
    host: HostCsr<f64>,
    wanted: Vec<f64>,
}

impl SpmvInput {
    /// Draws x.
    pub fn new(matrix: CsrArrays) -> Result<Self> {
        let x = random_vector(matrix.order(), 3);
        Ok(Self { host: matrix.host()?, wanted: matrix.multiply(&x), matrix, x })
    }

    /// Judges anyone's product.
    pub fn judge(&self, y: Vec<f64>) -> Checked<f64> {
        agree("A x", &y, &self.wanted)
    }

    /// Checks and times the product on `device`. The copies that take turns share one pattern.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        let (q, bytes) = (device.queue(), self.matrix.bytes());
        let make = || Ok((self.host.upload(q)?, q.upload(&self.x)?, q.full(self.x.len() as u64, f64::NAN)?));
        let mut sets = copies(device, bytes, make)?;
        let (count, (a, x, y)) = (sets.len(), &mut sets[0]);
        q.spmv(1.0, a, &*x, 0.0, &mut *y)?;
        let error = match self.judge(q.read(&*y).wait()?) {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let call = |i: usize| {
            let (a, x, y) = &mut sets[i % count];
            q.spmv(1.0, a, &*x, 0.0, y)
        };
        let seconds = time(duration, call, || q.finish().wait())?;
        Ok(Ok(Measurement { seconds, flops: 2.0 * self.host.nnz() as f64, bytes, error, algorithm: None }))
    }
}
