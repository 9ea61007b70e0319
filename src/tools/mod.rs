//! What the command line, the tests and the benchmarks build on the public API.

#[cfg(feature = "cli")]
pub(crate) mod inspect;
#[cfg(feature = "cli")]
pub(crate) mod kernels;
#[cfg(all(test, feature = "cli", any(feature = "hip", feature = "wgpu")))]
mod mocked;
#[cfg(feature = "cli")]
pub(crate) mod replay;
pub(crate) mod report;
#[cfg(feature = "cli")]
mod source;
pub(crate) mod suite;
// Without the command line, only a report times anything.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) mod timing;
