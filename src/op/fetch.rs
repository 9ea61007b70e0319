//! How a kernel loads A or B.

use std::fmt;

use crate::base::element::ElementType;
use crate::base::format::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fetch {
    pub ty: ElementType,
    /// Neighbouring invocations walk along k, not along m or n.
    pub along_k: bool,
    /// Lines in that direction are contiguous and start on a whole vector. Only for types that compute
    /// in f32, or on matrix cores.
    pub wide: bool,
    /// Present for a block format, and `ty` is then the codes' storage.
    pub code: Option<Code>,
    /// The steps of k that have one scale, or zero with no codes.
    pub span: u64,
}

impl Fetch {
    pub fn dense(ty: ElementType, along_k: bool, wide: bool) -> Self {
        Self { ty, along_k, wide, code: None, span: 0 }
    }

    /// Of one element, without its share of a scale.
    pub fn bits(&self) -> u64 {
        self.code.map_or(8 * self.ty.size(), Code::bits)
    }
}

impl fmt::Display for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "{} codes", format!("{code:?}").to_lowercase()),
            None => self.ty.fmt(f),
        }
    }
}
