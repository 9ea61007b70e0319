//! Sparse matrices, their products, triangular solves and factors.

mod csr;
mod factor;
mod ilut;
mod runs;
mod scaling;
mod set_up;
pub(super) mod support;
mod trsm;
mod trsm_faults;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [
        csr::cases(),
        trsm::cases(),
        trsm_faults::cases(),
        factor::cases(),
        ilut::cases(),
        runs::cases(),
        scaling::cases(),
        set_up::cases(),
    ]
    .concat()
}
