//! Matrices in a block format.

use std::sync::Arc;

use super::argument::{Argument, Coding};
use super::batch::Batch;
use super::dynamic::DynBuffer;
use crate::base::element::ElementType::{self, Bf16, E4M3, F16, F32, I32, U8};
use crate::base::error::{Result, require};
use crate::base::format::{BlockFormat, Scaling};
use crate::base::layout::MatLayout;
use crate::base::layout::sealed::Sealed;
use crate::base::shape::Shape;
use crate::op::{Coded, Operand};

/// A quantized matrix on a device, or a batch of them. Its element `(i, j)` is
///
/// ```text
/// (code[i, j] - zero_point[block]) * scale[block] * tensor_scale
/// ```
///
/// Blocks lie along the rows, so a weight is n by k, and B is `weight.view().t()`. A product reads the codes as they are stored.
///
/// ```
/// use wavelin::{BlockFormat, Blocked, Device, Gemm, MatLayout};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // One row of 32: the codes for 1 and 3, sixteen times, under a scale of 2.
/// let w = Blocked::from_parts(BlockFormat::MXFP4, &[1, 32], q.full(16, 0x52u8)?, q.upload(&[128u8])?)?;
/// let (x, mut y) = (q.full(32, 1.0f32)?, q.zeros::<f32>(1)?);
/// Gemm::new(x.view(MatLayout::row_major(1, 32))?, w.view().t()).run(q, y.view_mut(MatLayout::row_major(1, 1))?)?;
/// assert_eq!(q.read(&y).wait()?, [128.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
pub struct Blocked {
    codes: DynBuffer,
    scales: DynBuffer,
    zero_points: Option<DynBuffer>,
    tensor_scale: Option<DynBuffer>,
    /// The same parts with their shapes.
    pub(crate) coded: Arc<Coded>,
}

/// A part as a batch of packed matrices, if it has one of these types and as many elements. Bytes stand for any 8-bit type.
fn shaped(name: &str, part: &DynBuffer, types: &[ElementType], [count, rows, cols]: [u64; 3]) -> Result<Operand> {
    let ty = if part.element_type() == U8 && types[0].size() == 1 { types[0] } else { part.element_type() };
    let names = || Vec::from_iter(types.iter().map(|ty| ty.name())).join(" or ");
    require!(types.contains(&ty), "{name} are {ty}, but must be {}", names());
    let (found, wanted) = (part.len(), count.saturating_mul(rows).saturating_mul(cols));
    require!(found == wanted, "there are {found} {name}, but {count} of {rows}x{cols} are needed, which is {wanted}");
    Ok(Operand::new(part.whole.operand.memory.clone(), ty, Shape::packed(count, rows, cols)))
}

impl Blocked {
    /// Takes over buffers that hold a matrix of the shape `[rows, cols]`, or a batch of `[count, rows, cols]`. Nothing is copied.
    ///
    /// `codes` go row by row, with two 4-bit codes in a `u8`, and each row starts on a byte. `scales` go row by row too, in
    /// the format's [`scale_shape`](BlockFormat::scale_shape). They are `u8` exponents for MX, E4M3 for NVFP4, and otherwise
    /// `f32`, `f16` or `bf16`. [`INT8`](BlockFormat::INT8) also takes one scale for all rows. A buffer of `u8` serves for any
    /// 8-bit type.
    ///
    /// # Errors
    /// `InvalidArgument` if the sizes do not fit the format's blocks, or a part has the wrong type, length or device.
    pub fn from_parts(
        format: BlockFormat,
        shape: &[u64],
        codes: impl Into<DynBuffer>,
        scales: impl Into<DynBuffer>,
    ) -> Result<Self> {
        let (codes, scales) = (codes.into(), scales.into());
        let check = || {
            require!(matches!(shape.len(), 2 | 3), "the shape must be [rows, cols] or [count, rows, cols]");
            let [count, rows, cols] =
                if let [rows, cols] = *shape { [1, rows, cols] } else { [0, 1, 2].map(|i| shape[i]) };
            MatLayout::row_major(rows, cols).packed(count).unchecked().check()?;
            require!(scales.whole.device == codes.whole.device, "the scales and the codes are on different devices");
            let (down, across) = format.scale_shape(rows, cols)?;
            let types: &[_] = match format.scaling {
                _ if format.has_exponents() => &[U8],
                Scaling::TwoLevel => &[E4M3],
                _ => &[F32, F16, Bf16],
            };
            Ok(Coded {
                format,
                codes: shaped("codes", &codes, &[format.code.storage()], [count, rows, format.row_bytes(cols)])?,
                scales: per_block("scales", &scales, types, format, [count, down, across])?,
                zero_points: None,
                tensor_scale: None,
                groups: None,
                first_row: 0,
                cols: 0..cols,
            })
        };
        let coded =
            Arc::new(check().map_err(|e: crate::base::error::Error| e.within(format_args!("{format} of {shape:?}")))?);
        Ok(Self { codes, scales, zero_points: None, tensor_scale: None, coded })
    }

    /// Adds a zero point for each scale: `u8` for 4-bit integers, where it is otherwise 8, and `i8` for 8-bit ones, where it
    /// is otherwise 0.
    ///
    /// # Errors
    /// `InvalidArgument` if the codes are not integers, or the buffer has the wrong type, length or device.
    pub fn with_zero_points(mut self, zero_points: impl Into<DynBuffer>) -> Result<Self> {
        let (part, format) = (zero_points.into(), self.format());
        require!(format.code.is_integer(), "{format} has no zero points");
        self.check_device("the zero points", &part)?;
        let operand =
            per_block("zero points", &part, &[format.code.storage()], format, self.coded.scales.shape.sizes());
        Arc::make_mut(&mut self.coded).zero_points = Some(operand.map_err(|e| e.within(format))?);
        Ok(Self { zero_points: Some(part), ..self })
    }

    /// Adds an `f32` that multiplies every element, as NVFP4 has: one for all, or one for each entry of a batch.
    ///
    /// # Errors
    /// `InvalidArgument` if the buffer has the wrong type, length or device.
    pub fn with_tensor_scale(mut self, scale: impl Into<DynBuffer>) -> Result<Self> {
        let (part, count) = (scale.into(), self.batch_count());
        self.check_device("the tensor scale", &part)?;
        let operand = shaped("tensor scales", &part, &[F32], [if part.len() == 1 { 1 } else { count }, 1, 1])?;
        let shape = operand.shape.spread(count, operand.shape.rows, operand.shape.cols);
        Arc::make_mut(&mut self.coded).tensor_scale = Some(operand.reshaped(shape));
        Ok(Self { tensor_scale: Some(part), ..self })
    }

    /// Names each column's group. The caller has checked that every one is a column of the scales.
    pub(crate) fn with_groups(mut self, groups: DynBuffer) -> Result<Self> {
        Arc::make_mut(&mut self.coded).groups = Some(shaped("group indices", &groups, &[I32], [1, 1, self.ncols()])?);
        Ok(self)
    }

    fn check_device(&self, name: &str, part: &DynBuffer) -> Result<()> {
        require!(part.whole.device == self.codes.whole.device, "{name} and the codes are on different devices");
        Ok(())
    }

    /// An input whose elements are decoded to `f32`, as they are needed. As A or B, a single matrix serves every entry of a batch.
    pub fn view(&self) -> Batch<'_, f32, MatLayout> {
        let [count, rows, cols] = self.coded.sizes();
        Batch::new(Argument {
            operand: Operand::new(self.coded.codes.memory.clone(), U8, Shape::packed(count, rows, cols)),
            coding: Some(Coding { coded: Arc::clone(&self.coded), is_transposed: false }),
            ..self.codes.whole.clone()
        })
    }

    /// How it is stored.
    pub fn format(&self) -> BlockFormat {
        self.coded.format
    }

    /// The number of matrices.
    pub fn batch_count(&self) -> u64 {
        self.coded.sizes()[0]
    }

    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.coded.sizes()[1]
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.coded.sizes()[2]
    }

    /// The bytes of all its parts.
    pub fn bytes(&self) -> u64 {
        let parts = [&self.codes, &self.scales].into_iter().chain(&self.zero_points).chain(&self.tensor_scale);
        let parts = parts.map(|part| &part.whole.operand).chain(&self.coded.groups);
        parts.map(|part| part.shape.elements() * part.ty.size()).sum()
    }

    /// As [`from_parts`](Self::from_parts) takes them.
    pub fn codes(&self) -> &DynBuffer {
        &self.codes
    }

    /// As [`from_parts`](Self::from_parts) takes them.
    pub fn scales(&self) -> &DynBuffer {
        &self.scales
    }

    /// As [`with_zero_points`](Self::with_zero_points) takes them.
    pub fn zero_points(&self) -> Option<&DynBuffer> {
        self.zero_points.as_ref()
    }

    /// As [`with_tensor_scale`](Self::with_tensor_scale) takes it.
    pub fn tensor_scale(&self) -> Option<&DynBuffer> {
        self.tensor_scale.as_ref()
    }
}

/// As `shaped`, for a part with an element for each block. Where a block is a whole row, one element may serve them all.
fn per_block(
    name: &str,
    part: &DynBuffer,
    types: &[ElementType],
    format: BlockFormat,
    sizes: [u64; 3],
) -> Result<Operand> {
    if format.width.is_some() || part.len() != 1 {
        return shaped(name, part, types, sizes);
    }
    Ok(shaped(name, part, types, [1; 3])?.reshaped(Shape::packed(sizes[0], sizes[1], sizes[2]).collapsed()))
}
