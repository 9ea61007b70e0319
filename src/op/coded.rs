//! A matrix in a block format, as kernels take it.

use std::ops::Range;

use super::description::Setting;
use super::fetch::{BlockForm, Fetch};
use super::memory::Operand;
use super::pairs::{CHUNK, MAX_SPAN, Packing};
use super::parameters::Parameters;
use crate::base::format::{BlockFormat, Code, MAX_COLS, RUN};

/// A batch of matrices whose element `(i, j)` is `(code - zero point) * scale * tensor scale`, or some of their rows and
/// columns. Every part has the batch's entries.
#[derive(Clone, Debug)]
pub(crate) struct Coded {
    pub format: BlockFormat,
    /// Bytes, with a row for each of the matrix's, which is whole and contiguous.
    pub codes: Operand,
    /// One for each block, from the block that holds the first row. Its columns are whole too.
    pub scales: Operand,
    /// Of the codes' own storage type, laid out as the scales are.
    pub zero_points: Option<Operand>,
    /// An f32 for each entry.
    pub tensor_scale: Option<Operand>,
    /// One row of i32 that names each column's column of scales, if that does not go by its position. All are in range.
    pub groups: Option<Operand>,
    /// How far down its block the first row is.
    pub first_row: u64,
    /// In a product, it starts at a multiple of [`RUN`].
    pub cols: Range<u64>,
}

impl Coded {
    /// Its entries, rows and columns.
    pub fn sizes(&self) -> [u64; 3] {
        [self.codes.shape.count(), self.codes.shape.rows.len, self.cols.end - self.cols.start]
    }

    /// For a product whose launches take `depth` steps of k, if both of its inputs are aligned.
    pub fn packing(&self, depth: u64) -> Packing {
        let k = self.cols.end;
        match k {
            _ if !k.is_multiple_of(RUN) || self.groups.is_some() => Packing::Scattered,
            _ if k.is_multiple_of(CHUNK) && (depth >= k || depth.is_multiple_of(MAX_SPAN)) => Packing::Chunks,
            _ => Packing::Runs,
        }
    }

    /// For a kernel that counts on one scale for `span` steps of k.
    pub fn fetch(&self, span: u64) -> Fetch {
        let usual = Fetch::codes(self.format, span);
        let blocks = BlockForm { scales: self.scales.ty, has_zero_points: self.zero_points.is_some(), ..usual.blocks };
        Fetch { blocks, ..usual }
    }

    /// Applies `change`, which chooses entries, to every part that has them.
    pub fn map(&self, change: impl Fn(&Operand) -> Operand) -> Self {
        Self {
            codes: change(&self.codes),
            scales: change(&self.scales),
            zero_points: self.zero_points.as_ref().map(&change),
            tensor_scale: self.tensor_scale.as_ref().map(&change),
            ..self.clone()
        }
    }

    /// Some rows and columns of every entry.
    pub fn block(&self, rows: Range<u64>, cols: Range<u64>) -> Self {
        let (height, [start, end]) = (self.format.height, [rows.start, rows.end].map(|row| row + self.first_row));
        let of_blocks = |part: &Operand| part.rows(start / height..end.div_ceil(height));
        Self {
            codes: self.codes.rows(rows),
            scales: of_blocks(&self.scales),
            zero_points: self.zero_points.as_ref().map(of_blocks),
            first_row: start % height,
            cols: self.cols.start + cols.start..self.cols.start + cols.end,
            ..self.clone()
        }
    }
}

/// The names that `lib/coded` knows an input's parameters by.
type PartNames = [&'static str; 8];

macro_rules! part_names {
    ($input:literal) => {
        part_names!($input: "scales", "zero_points", "tensor_scale", "groups", "height", "width", "first_row", "first_col")
    };
    ($input:literal: $($part:literal),+) => { [$(concat!($input, "_", $part)),+] };
}

pub(super) const A_PARTS: PartNames = part_names!("a");
pub(super) const B_PARTS: PartNames = part_names!("b");

impl Parameters<'_, '_, Coded> {
    /// All but the codes.
    pub(super) fn parts(mut self, [scales, zeros, tensor, groups, height, width, first_row, first_col]: PartNames) {
        self.side(scales, |it| &it.scales);
        self.side(zeros, |it| &it.zero_points);
        self.side(tensor, |it| &it.tensor_scale);
        self.side(groups, |it| &it.groups);
        self.size(height, |it| it.format.height);
        self.size(width, |it| it.format.width.unwrap_or(MAX_COLS));
        self.size(first_row, |it| it.first_row);
        self.size(first_col, |it| it.cols.start);
    }
}

/// What `lib/coded` is told of an input.
pub(super) fn input_settings(fetch @ Fetch { ty, code, span, blocks, .. }: Fetch) -> Vec<(&'static str, Setting)> {
    let word = match code {
        None => "none",
        Some(Code::E4M3 | Code::E5M2) => "fp8",
        Some(Code::E2M1) => "e2m1",
        Some(Code::Int8) => "signed8",
        Some(Code::Uint4) => "unsigned4",
    };
    vec![
        ("type", Setting::Type(Some(ty))),
        ("is_coded", Setting::Flag(code.is_some())),
        ("code", Setting::Word(word)),
        ("bits", Setting::Count(fetch.bits())),
        ("span", Setting::Count(span)),
        ("scale_kind", Setting::Count(blocks.scales as u64)),
        ("has_zero_points", Setting::Flag(blocks.has_zero_points)),
        ("is_wider", Setting::Flag(blocks.is_wider)),
    ]
}
