//! How an input of a product is stored.

use std::fmt;
use std::str::FromStr;

use super::element::ElementType;
use super::error::{Error, Result, error};
use super::format::BlockFormat;

/// It prints and parses as its type or format does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputType {
    /// One float for each element.
    Dense(ElementType),
    /// Codes and scales.
    Blocks(BlockFormat),
}

impl InputType {
    pub(crate) fn format(self) -> Option<BlockFormat> {
        if let Self::Blocks(format) = self { Some(format) } else { None }
    }

    /// The type of its elements or of its codes.
    pub(crate) fn storage(self) -> ElementType {
        match self {
            Self::Dense(ty) => ty,
            Self::Blocks(format) => format.code.storage(),
        }
    }

    /// Of one element, without its share of a scale.
    pub(crate) fn bytes(self) -> f64 {
        match self {
            Self::Dense(ty) => ty.size() as f64,
            Self::Blocks(format) => format.code.bits() as f64 / 8.0,
        }
    }

    /// The type whose GEMM variants multiply this A by `b`. Those of f32 widen or decode any pair that has none of its own.
    pub(crate) fn with(self, b: Self) -> ElementType {
        match (self, b) {
            (Self::Dense(a), Self::Dense(b)) if a == b || (a.is_fp8() && b.is_fp8()) => a,
            _ => ElementType::F32,
        }
    }

    /// Whether its product with `b` is summed in integers, which takes codes that one scale serves for all of k.
    pub(crate) fn is_exact_with(self, b: Self) -> bool {
        [self, b] == [Self::Blocks(BlockFormat::INT8); 2]
    }
}

impl From<ElementType> for InputType {
    fn from(ty: ElementType) -> Self {
        Self::Dense(ty)
    }
}

impl From<BlockFormat> for InputType {
    fn from(format: BlockFormat) -> Self {
        Self::Blocks(format)
    }
}

impl fmt::Display for InputType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dense(ty) => ty.fmt(f),
            Self::Blocks(format) => format.fmt(f),
        }
    }
}

impl FromStr for InputType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(ty) = name.parse().ok().filter(|ty| ElementType::ALL.contains(ty)) {
            return Ok(Self::Dense(ty));
        }
        name.parse().map(Self::Blocks).map_err(|cause| {
            let types = Vec::from_iter(ElementType::ALL.iter().map(|ty| ty.name())).join(", ");
            error!(InvalidArgument, "{cause}, and the types are {types}")
        })
    }
}
