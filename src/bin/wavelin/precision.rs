//! The type that a command on files computes in, and the device that has it.

use wavelin::{Device, ElementType, Selector};

use crate::Outcome;

/// The narrowest compute type that holds each of `types`, which are compute types.
pub fn common(types: impl IntoIterator<Item = ElementType>) -> ElementType {
    use ElementType::{C32, C64, F32, F64};
    types.into_iter().fold(F32, |x, y| match (x, y) {
        (C64, _) | (_, C64) | (F64, C32) | (C32, F64) => C64,
        (F32, other) | (other, _) => other,
    })
}

/// Opens a device for `ty`. It is never swapped for a narrower type unasked.
pub fn open(selector: Option<Selector>, ty: ElementType) -> Outcome<Device> {
    let device = crate::open_for(selector, ty)?;
    let (info, narrower) = (device.info(), if ty.is_complex() { "c32" } else { "f32" });
    if !info.types.contains(&ty) {
        return Err(format!("{info} has no {ty}; pass --type {narrower} for fewer digits, or --device cpu").into());
    }
    Ok(device)
}
