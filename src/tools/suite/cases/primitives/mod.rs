//! The steps between a model's products.

mod arguments;
mod elements;
mod rows;
mod support;
mod wide_views;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [elements::cases(), rows::cases(), arguments::cases(), wide_views::cases()].concat()
}
