//! Tuning files of format 1, which named one type for both inputs of a product.

use serde::Deserialize;

use super::winners::{GemmKey, Winner, by_name};
use crate::base::input::InputType;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Key {
    #[serde(rename = "type", with = "by_name")]
    ty: InputType,
    batch: u64,
    m: u64,
    n: u64,
    k: u64,
    a_along_k: bool,
    b_along_k: bool,
}

/// Only products of one type could be tuned, so that type is B's too.
pub(super) fn migrate(Winner { product, variant, parts, microseconds, driver, release }: Winner<Key>) -> Winner {
    let Key { ty, batch, m, n, k, a_along_k, b_along_k } = product;
    let product = GemmKey { a: ty, b: ty, batch, m, n, k, a_along_k, b_along_k };
    Winner { product, variant, parts, microseconds, driver, release }
}
