//! GGUF's types, in which each block's scale lies just before its codes.

use super::checkpoint::{Checkpoint, split};
use super::tensor::Part;
use crate::base::element::ElementType::{F16, U8};
use crate::base::error::{Result, require};
use crate::base::format::BlockFormat;

impl Checkpoint<'_> {
    /// `d * (q - 8)` for [`Q4_0`](BlockFormat::Q4_0), or `d * q` for [`Q8_0`](BlockFormat::Q8_0), from the raw bytes of a GGUF
    /// tensor. `shape` is `[n, k]` or `[experts, n, k]`, which is the reverse of the order that the file lists it in.
    pub fn gguf(format: BlockFormat, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let is_q4 = format == BlockFormat::Q4_0;
        require!(is_q4 || format == BlockFormat::Q8_0, "GGUF has no {format}; the formats are q4_0 and q8_0");
        let shape = Vec::from_iter(shape.iter().map(|&len| len as u64));
        let (experts, [n, k]) = split("the GGUF tensor", &shape)?;
        require!(!shape.contains(&0), "the GGUF tensor is {shape:?}, which has no elements");
        let (down, across) = format.scale_shape(n, k).map_err(|e| e.within("the GGUF tensor"))?;
        let blocks = experts.iter().fold(down.saturating_mul(across), |all, &len| all.saturating_mul(len));
        let each = format.row_bytes(32);
        let (found, wanted) = (bytes.len() as u64, blocks.saturating_mul(2 + each));
        require!(found == wanted, "the GGUF tensor has {found} bytes, but {shape:?} of {format} takes {wanted}");

        let block = |index: usize| &bytes[index * (2 + each as usize)..];
        let scales = Part::from_fn("the scales", F16, [blocks, 1], |index, _| [block(index)[0], block(index)[1]])?;
        // Byte j of a Q4_0 block holds element j low and element j + 16 high.
        let nibble = |index: usize, col: usize| block(index)[2 + col % 16] >> (col / 16 * 4) & 15;
        let codes = Part::from_fn("the codes", U8, [blocks, each], |index, j| match is_q4 {
            true => [nibble(index, 2 * j) | nibble(index, 2 * j + 1) << 4],
            false => [block(index)[2 + j]],
        })?;
        Ok(Self::new(format, shape, codes, scales))
    }
}
