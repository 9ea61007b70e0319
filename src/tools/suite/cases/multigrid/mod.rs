//! Algebraic multigrid.

mod cycle;
mod matrices;
mod modes;
mod support;
mod table;
mod update;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [table::cases(), cycle::cases(), update::cases(), modes::cases(), matrices::cases()].concat()
}
