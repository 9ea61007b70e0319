//! A quantized weight from a checkpoint, and the layouts that need no repacking.

use std::fmt;

use super::tensor::{Part, Tensor};
use crate::base::element::ElementType::{self, Bf16, E4M3, E5M2, F16, F32, I8, U8};
use crate::base::error::{Result, require};
use crate::base::format::BlockFormat;
use crate::operand::blocked::Blocked;
use crate::operand::dynamic::DynBuffer;
use crate::runtime::queue::Queue;

/// The types of a scale that is a plain float.
pub(super) const FLOATS: &[ElementType] = &[F32, F16, Bf16];

/// One quantized weight of a checkpoint, on the host: checked, and laid out as [`Blocked`] wants it.
///
/// There is a constructor for each tool's layout, whose arguments have the names that the tool gives its tensors. The weight
/// is always n by k, outputs by inputs. Except in the int4 layouts, every tensor may have a leading axis of experts, which
/// gives a batch. Bytes are borrowed unless they must be repacked.
///
/// # Errors
/// Every constructor gives `InvalidArgument` for a tensor of the wrong type, shape or length, or with no elements, and names
/// it. One that repacks may give `OutOfMemory`.
///
/// ```
/// use wavelin::{Checkpoint, Device, MatLayout, Tensor};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // One row of 32: the codes for 1 and 3, sixteen times, under a scale of 2.
/// let (weight, scales) = (Tensor::new("F4", &[1, 32], &[0x52; 16]), Tensor::new("F8_E8M0", &[1, 1], &[128]));
/// let w = Checkpoint::mxfp4(weight, scales)?.upload(q)?;
/// let mut y = q.zeros::<f32>(32)?;
/// q.dequantize(w.view(), y.view_mut(MatLayout::row_major(1, 32))?)?;
/// assert_eq!(q.read(&y).wait()?, [2.0, 6.0].repeat(16));
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Checkpoint<'a> {
    format: BlockFormat,
    shape: Vec<u64>,
    codes: Part<'a>,
    scales: Part<'a>,
    pub(super) zero_points: Option<Part<'a>>,
    tensor_scale: Option<Part<'a>>,
    /// Each is a column of the scales.
    pub(super) groups: Option<Part<'a>>,
}

impl<'a> Checkpoint<'a> {
    /// For parts that are known to fit the shape.
    pub(super) fn new(format: BlockFormat, shape: Vec<u64>, codes: Part<'a>, scales: Part<'a>) -> Self {
        let codes = Part { ty: format.code.storage(), ..codes };
        Self { format, shape, codes, scales, zero_points: None, tensor_scale: None, groups: None }
    }

    /// For codes that lie row by row, and scales that should.
    fn plain(format: BlockFormat, codes: Part<'a>, scales: Part<'a>) -> Result<Self> {
        let (experts, [n, bytes]) = split(codes.name, &codes.shape)?;
        let k = bytes * (8 / format.code.bits());
        let (down, across) = format.scale_shape(n, k).map_err(|e| e.within(codes.name))?;
        let shape = [experts, &[n, k]].concat();
        scales.expect(&[experts, &[down, across]].concat(), &shape)?;
        Ok(Self::new(format, shape, codes, scales))
    }

    /// `weight * 2^(scales - 127)`. `weight` is `[n, k]` of E4M3 or E5M2, and `scales` is `[n, k/32]` of bytes.
    pub fn mxfp8(weight: Tensor<'a>, scales: Tensor<'a>) -> Result<Self> {
        let weight = weight.checked("weight", &[E4M3, E5M2])?;
        let format = if weight.ty == E4M3 { BlockFormat::MXFP8 } else { BlockFormat::MXFP8_E5M2 };
        Self::plain(format, weight, scales.checked("scales", &[U8])?)
    }

    /// `weight * 2^(scales - 127)`. `weight` is `[n, k/2]` of bytes, `[n, k]` of `F4`, or gpt-oss's `blocks` of
    /// `[n, k/32, 16]`. `scales` is `[n, k/32]` of bytes.
    pub fn mxfp4(weight: Tensor<'a>, scales: Tensor<'a>) -> Result<Self> {
        let (mut weight, scales) = (weight.checked("weight", &[U8])?, scales.checked("scales", &[U8])?);
        if let [ref outer @ .., blocks, bytes] = *weight.shape
            && weight.shape.len() == scales.shape.len().max(2) + 1
            && (bytes == 16 || outer.len() == 2)
        {
            require!(bytes == 16, "weight is {:?}, but a block of 32 codes has 16 bytes", weight.shape);
            weight.shape = [outer, &[blocks * bytes]].concat();
        }
        Self::plain(BlockFormat::MXFP4, weight, scales)
    }

    /// `weight * weight_scale * weight_scale_2`: NVFP4 from NVIDIA's ModelOpt. `weight` is `[n, k/2]` of bytes or `[n, k]` of
    /// `F4`, `weight_scale` is `[n, k/16]` of E4M3, and `weight_scale_2` is one `f32`, or one for each expert.
    pub fn modelopt_nvfp4(weight: Tensor<'a>, weight_scale: Tensor<'a>, weight_scale_2: Tensor<'a>) -> Result<Self> {
        Self::nvfp4(weight.checked("weight", &[U8])?, weight_scale, weight_scale_2.checked("weight_scale_2", &[F32])?)
    }

    /// `weight_packed * weight_scale / weight_global_scale`: NVFP4 from compressed-tensors, in the shapes of
    /// [`modelopt_nvfp4`](Self::modelopt_nvfp4). The global scale is inverted once, in `f32`, and must be finite both ways.
    pub fn compressed_nvfp4(
        weight_packed: Tensor<'a>,
        weight_scale: Tensor<'a>,
        weight_global_scale: Tensor<'a>,
    ) -> Result<Self> {
        let mut global = weight_global_scale.checked("weight_global_scale", &[F32])?;
        for bytes in global.bytes.to_mut().as_chunks_mut().0 {
            let scale = f32::from_le_bytes(*bytes);
            require!(
                scale.is_finite() && scale.recip().is_finite(),
                "{} is {scale:e}, which has no inverse",
                global.name
            );
            *bytes = scale.recip().to_le_bytes();
        }
        Self::nvfp4(weight_packed.checked("weight_packed", &[U8])?, weight_scale, global)
    }

    fn nvfp4(codes: Part<'a>, scales: Tensor<'a>, whole: Part<'a>) -> Result<Self> {
        let it = Self::plain(BlockFormat::NVFP4, codes, scales.checked("weight_scale", &[E4M3])?)?;
        if whole.len() != 1 {
            whole.expect(split("the weight", &it.shape)?.0, &it.shape)?;
        }
        Ok(Self { tensor_scale: Some(whole), ..it })
    }

    /// `weight * weight_scale_inv`, despite the name: DeepSeek's block FP8. `weight` is `[n, k]` of E4M3, and the scales are
    /// `[n/128, k/128]`, rounded up, of `f32`, `f16` or `bf16`.
    pub fn block_fp8(weight: Tensor<'a>, weight_scale_inv: Tensor<'a>) -> Result<Self> {
        let weight = weight.checked("weight", &[E4M3])?;
        Self::plain(BlockFormat::E4M3_BLOCKS, weight, weight_scale_inv.checked("weight_scale_inv", FLOATS)?)
    }

    /// `weight * weight_scale`. `weight` is `[n, k]` of `i8`, and the scales are `[n, 1]`, `[n]` or a single one, of `f32`,
    /// `f16` or `bf16`.
    pub fn int8(weight: Tensor<'a>, weight_scale: Tensor<'a>) -> Result<Self> {
        let (weight, mut scales) = (weight.checked("weight", &[I8])?, weight_scale.checked("weight_scale", FLOATS)?);
        let (experts, [n, _]) = split(weight.name, &weight.shape)?;
        if scales.len() == 1 || scales.shape == [experts, &[n]].concat() {
            // `Blocked` goes by their number, and spreads a single one.
            scales.shape = [experts, &[n, 1]].concat();
        }
        Self::plain(BlockFormat::INT8, weight, scales)
    }

    /// Copies it to a device.
    ///
    /// # Errors
    /// As [`Queue::zeros`].
    pub fn upload(&self, queue: &Queue) -> Result<Blocked> {
        let upload = |part: &Part| DynBuffer::upload(queue, part.ty, &part.bytes).map_err(|e| e.within(part.name));
        let mut blocked = Blocked::from_parts(self.format, &self.shape, upload(&self.codes)?, upload(&self.scales)?)?;
        if let Some(part) = &self.zero_points {
            blocked = blocked.with_zero_points(upload(part)?)?;
        }
        if let Some(part) = &self.tensor_scale {
            blocked = blocked.with_tensor_scale(upload(part)?)?;
        }
        self.groups.iter().try_fold(blocked, |blocked, part| blocked.with_groups(upload(part)?))
    }
}

/// The axis of experts, if there is one, and the other two.
pub(super) fn split<'s>(name: &str, shape: &'s [u64]) -> Result<(&'s [u64], [u64; 2])> {
    require!(matches!(shape.len(), 2 | 3), "{name} is {shape:?}, but must have 2 axes, or 3 with experts");
    let (experts, matrix) = shape.split_at(shape.len() - 2);
    Ok((experts, [matrix[0], matrix[1]]))
}

impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Checkpoint<{}>({:?})", self.format, self.shape)
    }
}
