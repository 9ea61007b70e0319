//! How Hopper's copy engine is told of a product's inputs. Only the driver knows a tensor map's format.

use super::address;
use super::context::Context;
use super::driver::{Devices, Driver};
use super::raw::{self, TensorMap};
use crate::base::error::{Result, error};
use crate::base::shape::Axis;
use crate::op::{Operand, Product, VECTOR};

/// The most rows of an input that one copy takes, as in hip_kernels/hopper/stages.hip.
const BOX_ROWS: u64 = 64;

/// The longest line of a box, which is the widest swizzle's. A deeper tile takes several boxes.
const BOX_BYTES: u64 = 128;

/// Appends the maps of A and B to a kernel's `Params`, which makes its `Mapped`.
pub(super) fn append(driver: &Driver, context: &Context, product: &Product, words: &mut Vec<u64>) -> Result<()> {
    let (kernel, [m, n, k]) = (&product.kernel, product.kernel.variant.tile);
    let [a, b] = product.stored_inputs();
    words.resize(words.len().next_multiple_of(align_of::<TensorMap>() / size_of::<u64>()), 0);
    for (input, fetch, side) in [(a, kernel.a, m), (b, kernel.b, n)] {
        let depth = (k * fetch.bits() / 8).min(BOX_BYTES) / fetch.ty.size();
        let (outer, inner) = ((input.outer, side.min(BOX_ROWS)), (input.k, depth));
        let axes = if fetch.along_k { [inner, outer] } else { [outer, inner] };
        words.extend(encode(driver, context, input.operand, axes)?.0);
    }
    Ok(())
}

/// Each axis comes with a box's length along it. The first is the contiguous one.
fn encode(driver: &Driver, context: &Context, operand: &Operand, axes: [(Axis, u64); 2]) -> Result<TensorMap> {
    let ([(line, box_len), (across, box_lines)], size) = (axes, operand.ty.size());
    let batch = operand.shape.batch;
    let lens = [line.len, across.len, if batch.stride == 0 { 1 } else { batch.len }];
    // The stride of an axis with one element is never used, but the driver checks it.
    let strides = [(across, lens[1]), (batch, lens[2])]
        .map(|(axis, len)| if len > 1 { axis.stride as u64 * size } else { VECTOR });
    let (sides, steps) = ([box_len as u32, box_lines as u32, 1], [1; 3]);
    let element = if size == 1 { raw::CU_TENSOR_MAP_UINT8 } else { raw::CU_TENSOR_MAP_UINT16 };
    let swizzle =
        if box_len * size == BOX_BYTES { raw::CU_TENSOR_MAP_SWIZZLE_128B } else { raw::CU_TENSOR_MAP_SWIZZLE_64B };
    let Devices::Nvidia(nvidia) = &driver.devices else { unreachable!("only NVIDIA's cards have the copy engine") };
    let (mut map, start) = (TensorMap([0; 16]), address(&operand.memory, operand.shape.start * size));
    // SAFETY: each array has the length that a rank of three calls for. The sizes and strides are a checked view's,
    // and the copy engine reads nothing outside them.
    #[rustfmt::skip]
    let status = context.enter(|_, _| unsafe {
        (nvidia.encode_tensor_map)(
            &mut map, element, 3, start, lens.as_ptr(), strides.as_ptr(), sides.as_ptr(), steps.as_ptr(),
            raw::CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, raw::CU_TENSOR_MAP_L2_PROMOTION_256B, raw::CU_TENSOR_MAP_FILL_ZERO,
        )
    });
    match status {
        raw::SUCCESS => Ok(map),
        _ => Err(error!(Unsupported, "the driver refused to map an input of sizes {lens:?}, with error {status}")),
    }
}
