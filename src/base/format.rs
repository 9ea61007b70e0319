//! Block formats: small codes, with a scale for each block of them.

use std::fmt;
use std::str::FromStr;

use super::element::ElementType;
use super::error::{Error, Result, error, require};

/// Every block is made of whole runs of this many codes, which kernels decode together.
pub(crate) const RUN: u64 = 8;

/// The longest row, so that kernels can number its columns in 32 bits.
pub(crate) const MAX_COLS: u64 = 1 << 30;

/// What the bits of one stored value mean. Of two 4-bit codes in a byte, the even column's is the low one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Code {
    E4M3,
    E5M2,
    /// A sign bit over 0, 0.5, 1, 1.5, 2, 3, 4 or 6.
    E2M1,
    /// Less a zero point, which is 0 unless it is stored.
    Int8,
    /// From 0 to 15, less a zero point, which is 8 unless it is stored.
    Uint4,
}

impl Code {
    pub const ALL: [Self; 5] = [Self::E2M1, Self::Uint4, Self::Int8, Self::E4M3, Self::E5M2];

    pub const fn bits(self) -> u64 {
        if matches!(self, Self::E2M1 | Self::Uint4) { 4 } else { 8 }
    }

    /// The type of a buffer of them.
    pub const fn storage(self) -> ElementType {
        match self {
            Self::E4M3 => ElementType::E4M3,
            Self::E5M2 => ElementType::E5M2,
            Self::Int8 => ElementType::I8,
            Self::E2M1 | Self::Uint4 => ElementType::U8,
        }
    }

    pub const fn is_integer(self) -> bool {
        matches!(self, Self::Int8 | Self::Uint4)
    }
}

/// How a block's scale is stored, and how quantizing chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scaling {
    /// A byte e that stands for `2^(e - 127)`, or for NaN if it is 255. By the MX specification's rule, codes may saturate.
    PowerOfTwo,
    /// The same, and large enough that no code saturates.
    PowerOfTwoRoundedUp,
    /// An E4M3, under an f32 for the whole matrix.
    TwoLevel,
    /// A float that brings the largest magnitude to the largest code.
    Largest,
    /// A float and a zero point that spread the codes over the block's range.
    Range,
    /// A float, by the rules of GGUF's types.
    Gguf,
}

/// How a [`Blocked`](crate::Blocked) matrix is stored: each value is a small code times the scale of its block.
///
/// Blocks lie along a row, which is k in a product. A format prints and parses as on the command line, such as `mxfp4`,
/// `mxfp8-up` or `int4-g32`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockFormat {
    pub(crate) code: Code,
    pub(crate) scaling: Scaling,
    /// The rows that share a scale.
    pub(crate) height: u64,
    /// The columns that do, a multiple of [`RUN`], or else all of them.
    pub(crate) width: Option<u64>,
}

impl BlockFormat {
    /// `mxfp8`: E4M3 codes, and a power of two for each 32.
    pub const MXFP8: Self = Self::new(Code::E4M3, Scaling::PowerOfTwo, 32);
    /// `mxfp8-e5m2`: the same with E5M2 codes.
    pub const MXFP8_E5M2: Self = Self::new(Code::E5M2, Scaling::PowerOfTwo, 32);
    /// `mxfp4`: 4-bit E2M1 codes, and a power of two for each 32.
    pub const MXFP4: Self = Self::new(Code::E2M1, Scaling::PowerOfTwo, 32);
    /// `nvfp4`: E2M1 codes, an E4M3 scale for each 16, and an `f32` scale for the matrix.
    pub const NVFP4: Self = Self::new(Code::E2M1, Scaling::TwoLevel, 16);
    /// `e4m3-blocks`: E4M3 codes, and a scale for each 128 rows by 128 columns, as in DeepSeek's weights.
    pub const E4M3_BLOCKS: Self = Self { height: 128, ..Self::E4M3_GROUPS };
    /// `e4m3-groups`: E4M3 codes, and a scale for each 128 of a row, as in DeepSeek's activations.
    pub const E4M3_GROUPS: Self = Self::new(Code::E4M3, Scaling::Largest, 128);
    /// `int8`: signed bytes, and a scale for each row. A product of two such matrices has exact sums.
    pub const INT8: Self = Self { width: None, ..Self::new(Code::Int8, Scaling::Largest, 0) };
    /// `int4`: codes from 0 to 15, and a scale and a zero point for each 128, as in GPTQ and AWQ.
    pub const INT4: Self = Self::new(Code::Uint4, Scaling::Range, 128);
    /// `q4_0`: GGUF's 4-bit type, with a scale for each 32.
    pub const Q4_0: Self = Self::new(Code::Uint4, Scaling::Gguf, 32);
    /// `q8_0`: GGUF's 8-bit type, with a scale for each 32.
    pub const Q8_0: Self = Self::new(Code::Int8, Scaling::Gguf, 32);

    pub(crate) const NAMED: [(&'static str, Self); 10] = [
        ("mxfp8", Self::MXFP8),
        ("mxfp8-e5m2", Self::MXFP8_E5M2),
        ("mxfp4", Self::MXFP4),
        ("nvfp4", Self::NVFP4),
        ("e4m3-blocks", Self::E4M3_BLOCKS),
        ("e4m3-groups", Self::E4M3_GROUPS),
        ("int8", Self::INT8),
        ("int4", Self::INT4),
        ("q4_0", Self::Q4_0),
        ("q8_0", Self::Q8_0),
    ];

    const fn new(code: Code, scaling: Scaling, width: u64) -> Self {
        Self { code, scaling, height: 1, width: Some(width) }
    }

    /// An MX format whose scales are rounded up, so that no value saturates, as training does. Its name ends in `-up`.
    ///
    /// # Errors
    /// `InvalidArgument` for any other format.
    pub fn rounding_up(self) -> Result<Self> {
        require!(self.has_exponents(), "only the MX formats can round their scales up, and {self} is not one");
        Ok(Self { scaling: Scaling::PowerOfTwoRoundedUp, ..self })
    }

    /// [`INT4`](Self::INT4), [`INT8`](Self::INT8) or [`E4M3_GROUPS`](Self::E4M3_GROUPS) with a scale for each `width`
    /// columns. Its name ends in `-g` and the width.
    ///
    /// # Errors
    /// `InvalidArgument` for any other format, or if `width` is not a multiple of 8 from 8 to 2³⁰.
    pub fn groups_of(self, width: u64) -> Result<Self> {
        require!(self.height == 1 && self.may_be_ragged(), "{self} has blocks of one size only");
        require!(
            width.is_multiple_of(RUN) && (RUN..=MAX_COLS).contains(&width),
            "a group of {self} has {width} columns, but needs a multiple of {RUN} from {RUN} to 2^30"
        );
        Ok(Self { width: Some(width), ..self })
    }

    /// Whether its scales are bytes that hold an exponent.
    pub(crate) fn has_exponents(self) -> bool {
        matches!(self.scaling, Scaling::PowerOfTwo | Scaling::PowerOfTwoRoundedUp)
    }

    fn may_be_ragged(self) -> bool {
        matches!(self.scaling, Scaling::Largest | Scaling::Range)
    }

    /// The rows and columns of the scales of a matrix of these sizes.
    ///
    /// # Errors
    /// `InvalidArgument` if the format allows no short block at the end of a row, and `cols` would leave one, or
    /// if `cols` is above 2³⁰.
    pub fn scale_shape(self, rows: u64, cols: u64) -> Result<(u64, u64)> {
        require!(cols <= MAX_COLS, "a row has {cols} values, but the limit for a block format is {MAX_COLS}");
        let Some(width) = self.width else { return Ok((rows.div_ceil(self.height), 1)) };
        require!(
            self.may_be_ragged() || cols.is_multiple_of(width),
            "a row has {cols} values, but {self} needs a multiple of {width}"
        );
        Ok((rows.div_ceil(self.height), cols.div_ceil(width)))
    }

    /// The type in which quantizing stores its scales.
    pub(crate) fn scale_type(self) -> ElementType {
        match self.scaling {
            Scaling::PowerOfTwo | Scaling::PowerOfTwoRoundedUp => ElementType::U8,
            Scaling::TwoLevel => ElementType::E4M3,
            Scaling::Largest => ElementType::F32,
            Scaling::Range | Scaling::Gguf => ElementType::F16,
        }
    }

    /// The bytes of one row's codes.
    pub(crate) fn row_bytes(self, cols: u64) -> u64 {
        cols.div_ceil(8 / self.code.bits())
    }
}

impl fmt::Display for BlockFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounds_up = self.scaling == Scaling::PowerOfTwoRoundedUp;
        let scaling = if rounds_up { Scaling::PowerOfTwo } else { self.scaling };
        let is_kin = |(_, it): &(&str, Self)| (it.code, it.scaling, it.height) == (self.code, scaling, self.height);
        let (name, usual) = Self::NAMED.into_iter().find(is_kin).expect("every format is made from a named one");
        match self.width {
            Some(width) if self.width != usual.width => f.pad(&format!("{name}-g{width}")),
            _ if rounds_up => f.pad(&format!("{name}-up")),
            _ => f.pad(name),
        }
    }
}

impl fmt::Debug for BlockFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for BlockFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |name: &str| {
            let found = Self::NAMED.into_iter().find(|(known, _)| *known == name);
            found.map(|(_, format)| format).ok_or_else(|| {
                let known = Self::NAMED.map(|(name, _)| name).join(", ");
                error!(InvalidArgument, "`{text}` is not a block format; the formats are {known}")
            })
        };
        let name = text.to_lowercase();
        if let Some(usual) = name.strip_suffix("-up") {
            return named(usual)?.rounding_up();
        }
        match name.rsplit_once("-g").and_then(|(usual, width)| Some((usual, width.parse().ok()?))) {
            Some((usual, width)) => named(usual)?.groups_of(width),
            None => named(&name),
        }
    }
}

#[test]
fn every_format_parses_from_its_name_and_no_other_does() {
    for (name, usual) in BlockFormat::NAMED {
        assert_eq!((usual.to_string(), name.to_uppercase().parse().ok()), (name.to_owned(), Some(usual)));
        for format in [usual.rounding_up(), usual.groups_of(24), usual.groups_of(128)].into_iter().flatten() {
            assert_eq!(format.to_string().parse().ok(), Some(format));
        }
    }
    for name in ["int3", "int4-up", "int4-g12", "int4-g0", "mxfp4-g64", "e4m3-blocks-g64", "q4_0-g64", "int4-g"] {
        assert!(name.parse::<BlockFormat>().is_err(), "{name}");
    }
}
