//! Into and out of block formats.

mod checkpoints;
mod dequantize;
mod known;
mod quantize;
mod refusals;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [dequantize::cases(), known::cases(), quantize::cases(), checkpoints::cases(), refusals::cases()].concat()
}
