//! The layouts that pack eight 4-bit integers into each 32-bit word.

use super::checkpoint::{Checkpoint, FLOATS};
use super::tensor::{Part, Tensor};
use crate::base::element::ElementType::{I32, U8, U32};
use crate::base::error::{Result, error, require};
use crate::base::format::{BlockFormat, RUN};

/// Which nibble of its word holds each of eight neighbours.
type Order = [usize; 8];
const IN_ORDER: Order = [0, 1, 2, 3, 4, 5, 6, 7];
const AWQ_ORDER: Order = [0, 4, 1, 5, 2, 6, 3, 7];

impl<'a> Checkpoint<'a> {
    /// `scales * (qweight - (qzeros + 1))`: 4-bit GPTQ whose `checkpoint_format` is `gptq` or is not given. `qweight` is
    /// `[k/8, n]` and `qzeros` is `[groups, n/8]`, of `i32`. `scales` is `[groups, n]`.
    ///
    /// `group_size` is the configuration's: a multiple of 8, or -1 for one group. Pass `g_idx`, `[k]` of `i32`, whenever the
    /// file has it. With `desc_act` it takes the columns' groups out of order, and otherwise it costs nothing.
    ///
    /// # Errors
    /// Also `InvalidArgument` if `g_idx` names no group, or a stored zero point is 15. That is a 0 that wrapped around as it
    /// was written, and may have changed the rest of its word: AutoGPTQ reads it as 16, and GPTQModel as 0. To read such a
    /// file as GPTQModel does, add `0x11111111` to each word of `qzeros`, wrapping, and call [`gptq_v2`](Self::gptq_v2).
    pub fn gptq(
        qweight: Tensor<'a>,
        qzeros: Tensor<'a>,
        scales: Tensor<'a>,
        g_idx: Option<Tensor<'a>>,
        group_size: i64,
    ) -> Result<Self> {
        let mut it = Self::gptq_v2(qweight, qzeros, scales, g_idx, group_size)?;
        if let Some(Part { shape, bytes, .. }) = &mut it.zero_points {
            if let Some(at) = bytes.iter().position(|&zero| zero == 15) {
                let (output, group) = (at as u64 / shape[1], at as u64 % shape[1]);
                return Err(error!(
                    InvalidArgument,
                    "qzeros holds 15 for output {output} in group {group}, which GPTQ's tools read as 16 or as 0; convert \
                     the file to gptq_v2"
                ));
            }
            bytes.to_mut().iter_mut().for_each(|zero| *zero += 1);
        }
        Ok(it)
    }

    /// `scales * (qweight - qzeros)`: as [`gptq`](Self::gptq), where `checkpoint_format` is `gptq_v2`. Any zero point is valid.
    pub fn gptq_v2(
        qweight: Tensor<'a>,
        qzeros: Tensor<'a>,
        scales: Tensor<'a>,
        g_idx: Option<Tensor<'a>>,
        group_size: i64,
    ) -> Result<Self> {
        let qweight = words(qweight, "qweight")?;
        let [depth, n] = qweight.matrix()?;
        let grouping = Grouping::new([n, 8 * depth], group_size)?;
        let (zero_points, scales) = grouping.by_group(qzeros, scales, IN_ORDER)?;
        let groups = grouping.order(g_idx.map(|it| it.checked("g_idx", &[I32])).transpose()?)?;
        Ok(grouping.checkpoint(qweight.transposed()?, scales, Some(zero_points), groups))
    }

    /// `scales * (qweight - qzeros)`: 4-bit AWQ whose `version` is `gemm`. `qweight` is `[k, n/8]` and `qzeros` is
    /// `[groups, n/8]`, of `i32`. `scales` is `[groups, n]`. `group_size` is as in [`gptq`](Self::gptq).
    pub fn awq(qweight: Tensor<'a>, qzeros: Tensor<'a>, scales: Tensor<'a>, group_size: i64) -> Result<Self> {
        let qweight = words(qweight, "qweight")?;
        let [k, across] = qweight.matrix()?;
        let grouping = Grouping::new([8 * across, k], group_size)?;
        let (zero_points, scales) = grouping.by_group(qzeros, scales, AWQ_ORDER)?;
        let code = |row: usize, col: usize| match col < k as usize {
            true => nibble(&qweight, col * across as usize + row / 8, AWQ_ORDER[row % 8]),
            false => 0,
        };
        let pair = |row, j| [code(row, 2 * j) | code(row, 2 * j + 1) << 4];
        let codes = Part::from_fn(qweight.name, U8, [8 * across, k.div_ceil(2)], pair)?;
        Ok(grouping.checkpoint(codes, scales, Some(zero_points), None))
    }

    /// `weight_scale * (weight_packed - weight_zero_point)` on the nibbles as stored: 4-bit `pack-quantized` from
    /// compressed-tensors. `weight_packed` is `[n, k/8]` of `i32`, and `weight_scale` is `[n, groups]`. The zero points are
    /// `[n/8, groups]` of `i32`, rounded up, and are 8 if the file has none. `weight_g_idx` and `group_size` are as in
    /// [`gptq`](Self::gptq), so a scale for each channel is a `group_size` of -1.
    pub fn compressed_int4(
        weight_packed: Tensor<'a>,
        weight_scale: Tensor<'a>,
        weight_zero_point: Option<Tensor<'a>>,
        weight_g_idx: Option<Tensor<'a>>,
        group_size: i64,
    ) -> Result<Self> {
        let (codes, scales) = (words(weight_packed, "weight_packed")?, weight_scale.checked("weight_scale", FLOATS)?);
        let [n, depth] = codes.matrix()?;
        let grouping = Grouping::new([n, 8 * depth], group_size)?;
        grouping.expect(&scales, [n, grouping.count])?;
        let unpack = |tensor| {
            let packed = words(tensor, "weight_zero_point")?;
            grouping.expect(&packed, [n.div_ceil(8), grouping.count])?;
            let zero = |row: usize, group| [nibble(&packed, row / 8 * grouping.count as usize + group, row % 8)];
            Part::from_fn(packed.name, U8, [n, grouping.count], zero)
        };
        let zero_points = weight_zero_point.map(unpack).transpose()?;
        let indices = weight_g_idx.map(|it| it.checked("weight_g_idx", &[I32])).transpose()?;
        // That tool fills the indices with -1 until it has an order for them.
        let groups = grouping.order(indices.filter(|it| it.bytes.iter().any(|&byte| byte != 0xff)))?;
        Ok(grouping.checkpoint(codes, scales, zero_points, groups))
    }
}

fn words<'a>(tensor: Tensor<'a>, name: &'static str) -> Result<Part<'a>> {
    tensor.checked(name, &[I32, U32])
}

fn nibble(words: &Part, word: usize, place: usize) -> u8 {
    words.bytes[4 * word + place / 2] >> (place % 2 * 4) & 15
}

/// How the columns of an n by k weight fall into groups. Shapes alone do not say, since the last group may be short.
struct Grouping {
    shape: [u64; 2],
    format: BlockFormat,
    width: u64,
    count: u64,
}

impl Grouping {
    fn new(shape @ [n, k]: [u64; 2], group_size: i64) -> Result<Self> {
        require!(group_size > 0 || group_size == -1, "group_size is {group_size}, but must be positive or -1");
        let width = u64::try_from(group_size).ok().filter(|&size| size < k).unwrap_or(k.next_multiple_of(RUN));
        let format = BlockFormat::INT4.groups_of(width).map_err(|e| e.within("group_size"))?;
        Ok(Self { shape, format, width, count: format.scale_shape(n, k)?.1 })
    }

    fn expect(&self, part: &Part, wanted: [u64; 2]) -> Result<()> {
        part.expect(&wanted, &self.shape).map_err(|e| e.within(format_args!("with groups of {}", self.width)))
    }

    /// Zero points and scales with a row for each output, from tensors with a row for each group.
    fn by_group<'a>(&self, qzeros: Tensor<'a>, scales: Tensor<'a>, order: Order) -> Result<(Part<'a>, Part<'a>)> {
        let (n, qzeros, scales) = (self.shape[0], words(qzeros, "qzeros")?, scales.checked("scales", FLOATS)?);
        self.expect(&scales, [self.count, n])?;
        self.expect(&qzeros, [self.count, n.div_ceil(8)])?;
        let zero = |row: usize, group| [nibble(&qzeros, group * n.div_ceil(8) as usize + row / 8, order[row % 8])];
        Ok((Part::from_fn(qzeros.name, U8, [n, self.count], zero)?, scales.transposed()?))
    }

    /// Each column's group, checked, unless they all go by position.
    fn order<'a>(&self, indices: Option<Part<'a>>) -> Result<Option<Part<'a>>> {
        let Some(indices) = indices else { return Ok(None) };
        indices.expect(&self.shape[1..], &self.shape)?;
        let (mut is_plain, name, count) = (true, indices.name, self.count);
        for (col, &bytes) in (0u64..).zip(indices.bytes.as_chunks().0) {
            let group = i64::from(i32::from_le_bytes(bytes));
            require!((0..count as i64).contains(&group), "{name}[{col}] is {group}, but there are {count} groups");
            is_plain &= group as u64 == col / self.width;
        }
        Ok((!is_plain).then_some(indices))
    }

    fn checkpoint<'a>(
        &self,
        codes: Part<'a>,
        scales: Part<'a>,
        zero_points: Option<Part<'a>>,
        groups: Option<Part<'a>>,
    ) -> Checkpoint<'a> {
        let mut it = Checkpoint::new(self.format, self.shape.to_vec(), codes, scales);
        (it.zero_points, it.groups) = (zero_points, groups);
        it
    }
}
