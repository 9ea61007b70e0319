//! Dot products, norms and sums of vectors.

mod cast;
mod dot;
mod level_one;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [dot::cases(), level_one::cases(), cast::cases()].concat()
}
