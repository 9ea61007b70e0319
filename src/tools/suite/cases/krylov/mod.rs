//! The iterative solvers.

mod basics;
mod controls;
mod faults;
mod indefinite;
mod mixed;
mod operators;
mod random;
mod refinement;
mod reuse;
mod support;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [
        basics::cases(),
        faults::cases(),
        controls::cases(),
        random::cases(),
        reuse::cases(),
        indefinite::cases(),
        operators::cases(),
        refinement::cases(),
        mixed::cases(),
    ]
    .concat()
}
