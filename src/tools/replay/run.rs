//! Checks and times a logged call on random input.

use std::time::Duration;

use fastrand::Rng;

use super::call::{Call, LoggedDot, LoggedGemm, Routine, Stored};
use super::operands::{drawn, grid};
use super::product::Trial;
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::runtime::algorithm::Passes;
use crate::tools::suite::held::ComputeType;
use crate::tools::suite::oracle::{self, Sums, Transform};
use crate::tools::suite::{Checked, Fault};
use crate::tools::timing::{Measured, Measurement, copies, time, vendor_library};
use crate::{Algorithm, Complex64, Device, Element, ErrorKind, Field, MatLayout, Result};

/// A call that was checked and timed.
pub struct Replayed {
    /// With the algorithm that a program would get.
    pub chosen: Measurement,
    /// For a product, where the vendor's library is installed.
    pub versus: Option<Versus>,
}

/// Our kernels and the vendor's on one product. A side that declines it is [`Fault::Unsupported`].
#[allow(missing_docs)]
pub struct Versus {
    pub ours: Checked<Measurement>,
    pub vendors: Checked<Measurement>,
}

impl Call {
    /// Checks and times it.
    pub fn measure(&self, device: &Device, duration: Duration) -> Result<Checked<Replayed>> {
        let flops = self.flops();
        match &self.routine {
            Routine::Gemm(product) => {
                with_element!(product.a.ty.compute(), S in Field => product.measure::<S>(device, duration, flops))
            }
            Routine::Dot(dot) => {
                let verdict = with_element!(dot.x.ty, T => dot.measure::<T>(device, duration))?;
                Ok(verdict.map(|measured| Replayed { chosen: Measurement { flops, ..measured }, versus: None }))
            }
        }
    }
}

impl LoggedGemm {
    fn measure<S: ComputeType>(&self, device: &Device, duration: Duration, flops: f64) -> Result<Checked<Replayed>> {
        let mut trial = Trial::<S>::new(self, device)?;
        let listed = trial.algorithms()?;
        let mut measure = |pinned: Option<&Algorithm>| {
            let verdict = trial.measure(pinned, pinned.unwrap_or(&listed[0]), duration)?;
            Ok(verdict.map(|measured| Measurement { flops, ..measured }))
        };
        let chosen = match measure(None)? {
            Ok(chosen) => chosen,
            Err(fault) => return Ok(Err(fault)),
        };
        let versus = vendor_library(device).map(|_| Versus::of(&chosen, &listed, measure)).transpose()?;
        Ok(Ok(Replayed { chosen, versus }))
    }
}

impl Versus {
    /// Measures the side that `chosen`, which is of the first of the `listed`, is not on.
    fn of(
        chosen: &Measurement,
        listed: &[Algorithm],
        measure: impl FnOnce(Option<&Algorithm>) -> Measured,
    ) -> Result<Self> {
        let (is_vendors, unlisted) = (listed[0].uses_vendor_library(), Passes::One.algorithm(0));
        // Pinning an algorithm that is not listed gives the reason.
        let other = listed.iter().find(|it| it.uses_vendor_library() != is_vendors).unwrap_or(&unlisted);
        let other = match measure(Some(other)) {
            Err(error) if error.kind() != ErrorKind::DeviceLost => Err(Fault::Unsupported(error.to_string())),
            measured => measured?,
        };
        let chosen = Ok(chosen.clone());
        Ok(if is_vendors { Self { ours: other, vendors: chosen } } else { Self { ours: chosen, vendors: other } })
    }
}

impl LoggedDot {
    fn measure<T: Element>(&self, device: &Device, duration: Duration) -> Measured {
        let (q, rng, conjugates) = (device.queue(), &mut Rng::with_seed(6), self.x.op == Transform::Adjoint);
        let mut draw = |stored: Stored| {
            grid(device, T::TYPE, [self.count, self.n, 1], [stored.stride, stored.pitch, 0])
                .map(|grid| drawn::<T>(T::TYPE, grid, rng))
        };
        let (x, y) = (draw(self.x)?, self.y.map(draw).transpose()?);
        let bytes = ((x.grid.len + y.as_ref().map_or(0, |y| y.grid.len)) * T::TYPE.size()) as f64;
        let sets =
            copies(device, bytes, || Ok((q.upload(&x.data)?, y.as_ref().map(|y| q.upload(&y.data)).transpose()?)))?;
        let (y, column) = (y.as_ref().unwrap_or(&x), MatLayout::col_major(self.count, 1));
        let (mut sums, mut rounded) =
            (q.full(self.count, T::Compute::narrow(Complex64::from(f64::NAN)))?, q.zeros::<T>(self.count)?);
        let mut call = |i: usize, sums: &mut crate::Buffer<T::Compute>| {
            let (left, right) = &sets[i % sets.len()];
            let (left, right) = (left.view(x.grid.vectors())?, right.as_ref().unwrap_or(left).view(y.grid.vectors())?);
            q.dot(if conjugates { left.conj() } else { left }, right, &mut *sums)?;
            if self.result == T::Compute::TYPE {
                return Ok(());
            }
            // rocBLAS gives a narrow dot's result in the narrow type.
            q.axpby(T::Compute::ONE, sums.view(column)?, T::Compute::ZERO, rounded.view_mut(column)?)
        };
        call(0, &mut sums)?;
        let verdict = oracle::judge_dots(&x, conjugates, y, &q.read(&sums).wait()?, Sums::Rounded);
        let seconds = time(duration, |i| call(i, &mut sums), || q.finish().wait())?;
        Ok(verdict.map(|error| Measurement { seconds, flops: 0.0, bytes, error, algorithm: None }))
    }
}
