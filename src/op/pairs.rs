//! Which products each kind of kernel for block formats takes.

use crate::base::element::ElementType::{self, Bf16, F16, F32};
use crate::base::format::{BlockFormat, Code, RUN, Scaling};
use crate::base::input::InputType::{self, Blocks, Dense};

/// The codes that the fast kernels load together. They fill whole vectors in every format.
pub(crate) const CHUNK: u64 = 32;

/// The most steps of k that a kernel sums before it scales them.
pub(crate) const MAX_SPAN: u64 = 128;

/// How the inputs of a product with a block format lie, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Packing {
    Scattered,
    /// Rows are whole [runs](RUN), each with one scale.
    Runs,
    /// Both inputs' rows are whole aligned [chunks](CHUNK), and every launch starts at a multiple of [`MAX_SPAN`].
    Chunks,
}

/// The pairs of inputs that a variant is for. One of each pair is in a block format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pairs {
    Any,
    InRuns,
    /// Those with no FP8, which takes too many registers to decode a chunk at a time.
    InChunks,
    /// Those whose every value, short of its scale, is exact in a 16-bit float.
    Halves,
    /// Those among them that are a 16-bit float by 4-bit codes, in blocks of whole chunks.
    Nibbles,
    /// int8 by int8, with no zero points.
    Integers,
    /// E4M3 with a scale for each 128 of a row, by E4M3 with one for each 128 by 128.
    Fp8Blocks,
    /// Two MX formats.
    Microscaled,
}

impl BlockFormat {
    /// The steps of k that a kernel which takes chunks can count on having one scale.
    fn span(self) -> Option<u64> {
        let is_whole = |span: &u64| self.width.is_none_or(|width| width.is_multiple_of(*span));
        [MAX_SPAN, CHUNK].into_iter().find(is_whole).or(self.width.filter(|_| self.scaling == Scaling::TwoLevel))
    }
}

impl Pairs {
    /// Whether their kernels decode codes to the other input's 16-bit type.
    pub fn are_halves(self) -> bool {
        matches!(self, Self::Halves | Self::Nibbles)
    }

    /// The steps of k that a kernel for these pairs takes to have one scale in this format.
    pub fn span(self, format: BlockFormat) -> u64 {
        match (self, format.span()) {
            (Self::InChunks, Some(span)) => span.min(CHUNK),
            (Self::Any | Self::InRuns, _) | (_, None) => RUN,
            (_, Some(span)) => span,
        }
    }

    /// Whether these inputs are such a pair, or else why not.
    pub fn admits(
        self,
        inputs @ [a, b]: [InputType; 2],
        packing: Packing,
        has_zero_points: bool,
    ) -> Result<(), String> {
        let formats = inputs.map(InputType::format);
        let is_kind = match self {
            Self::Any => return Ok(()),
            Self::InRuns if packing >= Packing::Runs => return Ok(()),
            Self::InRuns => return Err(format!("it needs k to be a multiple of {RUN}, and groups that lie in order")),
            Self::InChunks => !inputs.iter().any(|it| it.storage().is_fp8()),
            Self::Halves => !inputs.contains(&Dense(F32)) && !a.is_exact_with(b),
            Self::Nibbles => {
                let has_nibbles = |it: BlockFormat| it.code.bits() == 4 && it.span() >= Some(CHUNK);
                matches!(a, Dense(F16 | Bf16)) && formats[1].is_some_and(has_nibbles)
            }
            Self::Integers if has_zero_points => return Err("it takes no zero points".into()),
            Self::Integers => a.is_exact_with(b),
            Self::Fp8Blocks => {
                let is_grouped = |it: BlockFormat| it.code == Code::E4M3 && it.span() == Some(MAX_SPAN);
                formats[0].is_some_and(is_grouped) && b == Blocks(BlockFormat::E4M3_BLOCKS)
            }
            Self::Microscaled => formats.iter().all(|it| it.is_some_and(BlockFormat::has_exponents)),
        };
        if !is_kind || formats.iter().flatten().any(|it| it.span().is_none()) {
            return Err(format!("it cannot multiply {a} by {b}"));
        }
        if packing < Packing::Chunks {
            return Err(format!("it needs k to be a multiple of {CHUNK}, and aligned inputs that lie along it"));
        }
        Ok(())
    }

    /// Pairs that between them have every code and every span, on either side. The most usual comes first.
    pub fn samples(self) -> Vec<[InputType; 2]> {
        use ElementType::E4M3;
        let [mxfp8, e5m2, mxfp4, nvfp4, blocks, groups, int8, int4, q4_0, q8_0] =
            BlockFormat::NAMED.map(|(_, format)| Blocks(format));
        let [f32, f16, bf16, e4m3] = [F32, F16, Bf16, E4M3].map(Dense);
        let halves = [
            [bf16, int4],
            [bf16, mxfp4],
            [f16, q4_0],
            [f16, nvfp4],
            [groups, blocks],
            [bf16, q8_0],
            [mxfp8, mxfp4],
            [int4, f16],
            [e4m3, int8],
            [e5m2, bf16],
            [nvfp4, nvfp4],
            [q8_0, q4_0],
        ];
        let mut samples: Vec<_> = match self {
            Self::Halves => halves.into(),
            Self::Nibbles => vec![[bf16, int4], [bf16, mxfp4], [f16, q4_0], [f16, mxfp4]],
            Self::Integers => vec![[int8; 2]; 2],
            Self::Fp8Blocks => vec![[groups, blocks]; 2],
            Self::Microscaled => vec![[mxfp4; 2], [mxfp8, mxfp4], [mxfp8; 2], [mxfp4, e5m2]],
            _ => halves.into_iter().chain([[int8; 2], [f32, int4], [mxfp8, f32]]).collect(),
        };
        samples.retain(|&inputs| self.admits(inputs, Packing::Chunks, false).is_ok());
        samples
    }
}
