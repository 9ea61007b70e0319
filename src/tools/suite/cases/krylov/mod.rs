//! The iterative solvers.

mod basics;
mod controls;
mod faults;
mod random;
mod reuse;
mod support;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [basics::cases(), faults::cases(), controls::cases(), random::cases(), reuse::cases()].concat()
}
