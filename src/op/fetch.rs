//! How a kernel loads A or B.

use std::fmt;

use crate::base::element::ElementType;
use crate::base::format::{BlockFormat, Code, Scaling};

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
    pub blocks: BlockForm,
}

/// How an input's scales and zero points are stored. Asking this as it runs costs a main loop too many branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlockForm {
    pub scales: ElementType,
    pub has_zero_points: bool,
    /// Whether a block is wider than the kernel's span, so that finding it takes a division.
    pub is_wider: bool,
}

impl Fetch {
    pub fn dense(ty: ElementType, along_k: bool, wide: bool) -> Self {
        let blocks = BlockForm { scales: ElementType::F32, has_zero_points: false, is_wider: false };
        Self { ty, along_k, wide, code: None, span: 0, blocks }
    }

    /// Of a format as quantizing stores it, for a kernel that counts on one scale for `span` steps of k.
    pub fn codes(format @ BlockFormat { code, width, scaling, .. }: BlockFormat, span: u64) -> Self {
        let (scales, has_zero_points) = (format.scale_type(), scaling == Scaling::Range);
        let blocks = BlockForm { scales, has_zero_points, is_wider: width != Some(span) };
        Self { code: Some(code), span, blocks, ..Self::dense(code.storage(), true, true) }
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
