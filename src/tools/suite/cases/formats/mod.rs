//! Into and out of block formats.

mod dequantize;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    dequantize::cases()
}
