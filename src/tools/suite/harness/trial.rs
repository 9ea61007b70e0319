//! What a running case has to hand.

use super::coverage::{Coverage, variant};
use crate::op::Op;
use crate::tools::suite::checked::{Checked, Fault, ensure};
use crate::tools::suite::oracle::Sums;
use crate::{Algorithm, Device, ElementType, Queue};

pub(crate) struct Trial<'a> {
    pub device: &'a Device,
    pub q: &'a Queue,
    pub rng: fastrand::Rng,
    pub on_hardware: bool,
    /// Whether a product runs on the baseline variant alone, which few compiled kernels serve.
    pub(super) is_thin: bool,
    pub(super) coverage: &'a Coverage,
}

impl Trial<'_> {
    pub fn needs_hardware(&self) -> Checked {
        match self.on_hardware {
            true => Ok(()),
            false => Err(Fault::Unsupported("this size runs on a hardware GPU only".into())),
        }
    }

    pub fn needs(&self, ty: ElementType) -> Checked {
        match self.device.info().types.contains(&ty) {
            true => Ok(()),
            false => Err(Fault::Unsupported(format!("this device has no {ty}"))),
        }
    }

    /// Fills the scratch memory with a NaN that no kernel gives a meaning.
    pub fn poison_scratch(&self, bytes: u64) -> Checked {
        let scratch = self.q.scratch(bytes)?;
        let pattern = bytemuck::cast([0x7ff8_dead_u32; 4]);
        Ok(self.q.submit(&Op::fill(&scratch, bytes, pattern).collect::<Vec<_>>())?)
    }

    /// Those of the algorithms listed for a product of `input`s that this case runs. Some case must run the others.
    pub fn choose(&self, input: ElementType, listed: &[Algorithm]) -> Vec<Algorithm> {
        let is_chosen = |algorithm: &&Algorithm| {
            let variant = variant("gemm", algorithm);
            self.coverage.expect_variant(&variant, input);
            !self.is_thin || !self.device.info().fast_paths.contains(&variant)
        };
        listed.iter().filter(is_chosen).cloned().collect()
    }

    /// How this algorithm sums products of small integers.
    pub fn integer_sums(&self, input: ElementType, algorithm: &Algorithm) -> Sums {
        let device = self.q.backend().capabilities();
        let is_narrow = match device.variant(algorithm.variant, input) {
            Some(ours) => ours.multiplies_narrow_floats(),
            None => algorithm.uses_matrix_cores() && input.is_narrow(),
        };
        if device.matrix_sums_drift && is_narrow { Sums::Drifting(input) } else { Sums::Exact }
    }

    /// Notes that this algorithm was pinned, and that its result was right.
    pub fn has_run(&self, routine: &str, ty: ElementType, algorithm: &Algorithm) {
        self.coverage.settle_variant(variant(routine, algorithm), ty);
    }
}

/// A barred kernel's calls fall back on another, so no result shows that it is wrong.
pub(crate) fn no_kernel_is_barred(device: &Device) -> Checked {
    no_more_are_barred(device, 0)
}

/// Passes if no kernel is barred but the first `known`.
pub(super) fn no_more_are_barred(device: &Device, known: usize) -> Checked {
    let barred = device.queue().self_tests.barred();
    ensure!(barred.len() <= known, "barred by its known-answer test: {}", barred[known..].join("; "));
    Ok(())
}
