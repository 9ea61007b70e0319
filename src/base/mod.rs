//! Values that need no device.

pub(crate) mod activation;
pub(crate) mod element;
pub(crate) mod error;
pub(crate) mod exponent;
pub(crate) mod file;
pub(crate) mod format;
pub(crate) mod fp8;
pub(crate) mod info;
pub(crate) mod input;
pub(crate) mod layout;
pub(crate) mod memo;
pub(crate) mod report;
pub(crate) mod selector;
pub(crate) mod shape;
pub(crate) mod summation;

/// Settings for a property test that draws the same cases on every run, and writes no file.
#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
