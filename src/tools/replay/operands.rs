//! Random operands with a logged call's sizes and strides.

use fastrand::Rng;

use crate::base::error::{check_room, error};
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::{Device, Element, ElementType, Result};

/// The oracle visits every element of every entry, also where they repeat.
const MAX_ELEMENTS: u64 = 1 << 33;

/// The array of a batch with these sizes and strides, if it fits the device and the host.
pub(super) fn grid(device: &Device, ty: ElementType, sizes: [u64; 3], strides: [i64; 3]) -> Result<Grid> {
    let reach = |i: usize| i128::from(sizes[i].saturating_sub(1)) * i128::from(strides[i]);
    let len = (0..3).map(|i| reach(i).unsigned_abs()).fold(1, u128::saturating_add);
    let (limit, elements) =
        (device.info().max_buffer_bytes, sizes.into_iter().fold(1, |all: u64, len| all.saturating_mul(len.max(1))));
    if len > (limit / ty.size()).min(MAX_ELEMENTS).into() || elements > MAX_ELEMENTS {
        return Err(error!(
            Unsupported,
            "an operand of {sizes:?} passes the limit of {MAX_ELEMENTS} elements, or of {limit} bytes a buffer"
        ));
    }
    // Three operands may be this large, each with a copy.
    check_room(6 * len as u64 * ty.compute().size())?;
    let offset = (0..3).map(|i| reach(i).min(0).unsigned_abs() as u64).sum();
    let strides = [0, 1, 2].map(|i| if sizes[i] > 1 { strides[i] } else { 0 });
    Ok(Grid { sizes, strides, offset, len: len as u64, shuffled: false })
}

/// Random values of the type `ty`, held in its compute type.
pub(super) fn drawn<S: Element>(ty: ElementType, grid: Grid, rng: &mut Rng) -> Sample<S> {
    let mut sample = Sample::<S>::new(grid, Values::Random, rng);
    sample.data.iter_mut().filter(|_| ty != S::TYPE).for_each(|value| *value = S::narrow(ty.round(value.widen())));
    sample
}
