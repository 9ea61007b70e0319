//! Algebraic multigrid.

mod cycle;
mod matrices;
mod modes;
mod products;
mod support;
mod table;
mod update;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [table::cases(), cycle::cases(), update::cases(), modes::cases(), products::cases(), matrices::cases()].concat()
}
