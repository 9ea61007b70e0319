//! From a dense matrix to a block format, without leaving the device.

use std::ops::Range;

use crate::base::element::ElementType::{self, F32, U8};
use crate::base::element::{Element, with_element};
use crate::base::error::{Error, Result, error, require};
use crate::base::format::{BlockFormat, Scaling};
use crate::base::layout::MatLayout;
use crate::base::shape::Shape;
use crate::op::blocks::{MAX_LEN, block_size, blocks, check_count};
use crate::op::{Coded, Encoded, MAX_BLOCK, Op, Operand, Quantize, VECTOR};
use crate::operand::argument::Argument;
use crate::operand::batch::Batch;
use crate::operand::blocked::Blocked;
use crate::operand::dynamic::DynBuffer;
use crate::runtime::queue::Queue;

/// The most scratch memory that an input is gathered into at a time.
const GATHERED_BYTES: u64 = 128 << 20;

impl Queue {
    /// `code = round(x / scale) + zero_point`, with a scale for each block by the rule of `format`, so that `x` is about
    /// `(code - zero_point) * scale`. Blocks lie along the rows, so pass a weight as n by k.
    ///
    /// Every backend gives the same bytes. A block of zeros decodes to zeros, and one with infinity or NaN gets a NaN scale,
    /// so that the fault shows. A finite block stays finite: what its scale's type cannot reach saturates, and a scale never
    /// underflows to zero. The manual's page on formats has each rule and range.
    ///
    /// # Errors
    /// `InvalidArgument` if the rows do not fit the format's blocks, or `x` lists its entries, is in a block format or is on
    /// another device. `Unsupported` for more than 2²⁴ values under one scale. `OutOfMemory`.
    ///
    /// ```
    /// use wavelin::{BlockFormat, Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let x = q.upload(&[1.0f32, -2.5, 7.0, 0.3])?;
    /// let blocked = q.quantize_blocks(x.view(MatLayout::row_major(1, 4))?, BlockFormat::INT8)?;
    /// assert_eq!(q.read(blocked.codes().typed::<i8>()?).wait()?, [18, -45, 127, 5]);
    /// assert_eq!(q.read(blocked.scales().typed::<f32>()?).wait()?, [7.0 / 127.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn quantize_blocks<'a, T: Element<Compute = f32>>(
        &self,
        x: impl Into<Batch<'a, T, MatLayout>>,
        format: BlockFormat,
    ) -> Result<Blocked> {
        into_new(self, &x.into().argument, format).map_err(|e| e.within("quantize_blocks"))
    }

    /// As [`quantize_blocks`](Self::quantize_blocks), over the contents of `y` and in its format. A repeated call allocates
    /// nothing on the device.
    ///
    /// # Errors
    /// As `quantize_blocks`. Also `InvalidArgument` if sizes differ, or `y` has other parts than `quantize_blocks` makes, as one
    /// from a checkpoint may.
    ///
    /// ```
    /// use wavelin::{BlockFormat, Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let (q, layout) = (device.queue(), MatLayout::row_major(1, 32));
    /// let mut y = q.quantize_blocks(q.zeros::<f32>(32)?.view(layout)?, BlockFormat::MXFP4)?;
    /// q.quantize_blocks_into(q.full(32, 12.0f32)?.view(layout)?, &mut y)?;
    /// assert_eq!(y.scales().read(q).wait()?, [128]); // 6 times 2
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn quantize_blocks_into<'a, T: Element<Compute = f32>>(
        &self,
        x: impl Into<Batch<'a, T, MatLayout>>,
        y: &mut Blocked,
    ) -> Result<()> {
        into_given(self, &x.into().argument, y).map_err(|e| e.within("quantize_blocks_into"))
    }
}

/// The sizes of an input that can be put into this format.
fn check_source(queue: &Queue, x: &Argument, format: BlockFormat) -> Result<[u64; 3]> {
    queue.check_input("x", x)?;
    require!(x.places.is_none(), "x lists its entries one by one, but must be a strided batch");
    let sizes @ [_, rows, cols] = x.operand.shape.sizes();
    format.scale_shape(rows, cols)?;
    let [_, _, width] = block_of(format, sizes);
    if width > MAX_BLOCK {
        return Err(error!(Unsupported, "{width} values would share a scale, but the limit is {MAX_BLOCK}"));
    }
    Ok(sizes)
}

/// The entries, rows and columns of the first block.
fn block_of(format: BlockFormat, [_, rows, cols]: [u64; 3]) -> [u64; 3] {
    [1, format.height.min(rows), format.width.map_or(cols, |width| width.min(cols))]
}

fn into_new(queue: &Queue, x: &Argument, format: BlockFormat) -> Result<Blocked> {
    let sizes @ [count, rows, cols] = check_source(queue, x, format)?;
    let (down, across) = format.scale_shape(rows, cols)?;
    let part = |ty: ElementType, rows: u64, cols: u64| {
        let len = count.saturating_mul(rows).saturating_mul(cols);
        Ok::<DynBuffer, Error>(with_element!(ty, T in Storable => queue.zeros::<T>(len)?.into()))
    };
    let codes = part(format.code.storage(), rows, format.row_bytes(cols))?;
    let y = Blocked::from_parts(format, &sizes, codes, part(format.scale_type(), down, across)?)?;
    let y = match format.scaling {
        Scaling::Range => y.with_zero_points(part(U8, down, across)?)?,
        Scaling::TwoLevel => y.with_tensor_scale(part(F32, 1, 1)?)?,
        _ => y,
    };
    queue.submit(&ops(queue, &x.operand, &y.coded)?)?;
    Ok(y)
}

fn into_given(queue: &Queue, x: &Argument, y: &Blocked) -> Result<()> {
    let (format, coded) = (y.format(), &y.coded);
    let sizes = check_source(queue, x, format)?;
    queue.check_owner("y", y.codes().whole.device)?;
    let [count, rows, cols] = coded.sizes();
    require!(
        sizes == coded.sizes(),
        "x is {} of {} but y is {count} of {rows}x{cols}; they must match",
        sizes[0],
        x.operand.shape
    );
    let (found, wanted) = (coded.scales.ty, format.scale_type());
    require!(found == wanted, "y's scales are {found}, but quantizing to {format} writes {wanted}");
    let blocks = coded.scales.shape.elements();
    for (name, part, wanted) in [
        ("scales", Some(y.scales()), blocks),
        ("zero points", y.zero_points(), if format.scaling == Scaling::Range { blocks } else { 0 }),
        ("tensor scales", y.tensor_scale(), if format.scaling == Scaling::TwoLevel { count } else { 0 }),
    ] {
        let found = part.map_or(0, DynBuffer::len);
        require!(found == wanted, "y has {found} {name}, but quantizing to {format} writes {wanted}");
    }
    require!(coded.groups.is_none(), "y names each column's group, but quantizing groups columns by their position");
    queue.submit(&ops(queue, &x.operand, coded)?)
}

/// How an input is cut into launches, each of whole blocks.
struct Cuts {
    /// The entries, rows and columns of one.
    piece: [u64; 3],
    /// Whether each is first copied together, since the elements of one block lie too far apart for a launch.
    is_gathered: bool,
}

impl Cuts {
    fn new(x: &Operand, y: &Coded, limit: u64) -> Self {
        let (sizes, format) = (x.shape.sizes(), y.format);
        let unit @ [_, height, width] = block_of(format, sizes);
        let first_span = |part: &Operand, cols| {
            let bytes = part.part([0..1, 0..height, 0..cols]).byte_span();
            bytes.end - bytes.start
        };
        let (spread, is_contiguous) = (first_span(x, width), height == 1 && x.shape.cols.is_contiguous());
        let is_gathered = spread > limit / 2 && !is_contiguous;
        let (limit, spread) =
            if is_gathered { (limit.min(GATHERED_BYTES), height * width * x.ty.size()) } else { (limit, spread) };
        // `block_size` counts up to the start of the last block.
        let room = limit.saturating_sub(spread.max(first_span(&y.codes, format.row_bytes(width)))).max(VECTOR);
        let of_blocks = |strides: [u64; 3]| [0, 1, 2].map(|axis| strides[axis].saturating_mul(unit[axis]));
        let counts = [0, 1, 2].map(|axis| sizes[axis].div_ceil(unit[axis]).min(MAX_LEN / unit[axis]));
        let piece = block_size(counts, room, |[_, down, across]| {
            let row = across * width * x.ty.size();
            let gathered = [row.saturating_mul(down * height), row, x.ty.size()];
            let source = if is_gathered { gathered } else { x.byte_strides() };
            [of_blocks(source), of_blocks(y.codes.byte_strides()), y.scales.byte_strides()]
        });
        Self { piece: [0, 1, 2].map(|axis| sizes[axis].min(piece[axis] * unit[axis])), is_gathered }
    }
}

/// The parts of `y` that belong to some whole blocks.
fn encoded(y: &Coded, [entries, rows, cols]: [Range<u64>; 3]) -> Encoded {
    let (format, width) = (y.format, y.format.width.unwrap_or(MAX_LEN));
    let cut = |part: &Operand, rows, cols| part.part([entries.clone(), rows, cols]);
    let shrunk = |range: &Range<u64>, by: u64| range.start / by..range.end.div_ceil(by);
    let of_blocks = |part: &Operand| cut(part, shrunk(&rows, format.height), shrunk(&cols, width));
    let tensor_scales = y.tensor_scale.as_ref().map(|all| all.entries(entries.clone()));
    Encoded {
        format,
        codes: cut(&y.codes, rows.clone(), format.row_bytes(cols.start)..format.row_bytes(cols.end)),
        scales: of_blocks(&y.scales),
        extra: y.zero_points.as_ref().map(of_blocks).or(tensor_scales),
    }
}

fn ops(queue: &Queue, x: &Operand, y: &Coded) -> Result<Vec<Op>> {
    let (sizes, mut ops) = (x.shape.sizes(), Vec::new());
    if x.shape.is_empty() {
        return Ok(ops);
    }
    let Cuts { piece, is_gathered } = Cuts::new(x, y, queue.info().max_view_bytes);
    check_count(sizes, piece)?;
    let gathered =
        is_gathered.then(|| queue.second_scratch(piece.iter().product::<u64>() * x.ty.size())).transpose()?;
    let mut largest = None;
    if y.tensor_scale.is_some() {
        let (memory, bytes) = (queue.scratch(sizes[0] * F32.size())?, sizes[0] * F32.size());
        ops.extend(Op::fill(&memory, bytes, [0; VECTOR as usize]));
        largest = Some(Operand::new(memory, F32, Shape::packed(sizes[0], 1, 1)));
    }
    // A tensor scale needs all of an entry to be measured before any of it is encoded.
    for encodes in [false, true].into_iter().filter(|&encodes| encodes || largest.is_some()) {
        for part in blocks(sizes, piece) {
            let mut x = x.part(part.clone());
            if let Some(memory) = &gathered {
                let [count, rows, cols] = x.shape.sizes();
                let together = Operand::new(memory.clone(), x.ty, Shape::packed(count, rows, cols));
                ops.extend(queue.copy_ops(&x, &together));
                x = together;
            }
            let largest = largest.as_ref().map(|all| all.entries(part[0].clone()));
            ops.push(Op::Quantize(Box::new(Quantize { x, largest, encoded: encodes.then(|| encoded(y, part)) })));
        }
    }
    Ok(ops)
}
