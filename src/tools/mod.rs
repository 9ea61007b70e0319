//! What the command line, the tests and the benchmarks build on the public API.

#[cfg(feature = "cli")]
pub(crate) mod inspect;
#[cfg(feature = "cli")]
pub(crate) mod kernels;
#[cfg(all(test, feature = "cli", any(feature = "hip", feature = "wgpu")))]
mod mocked;
#[cfg(feature = "cli")]
pub(crate) mod replay;
#[cfg(feature = "cli")]
pub(crate) mod report;
#[cfg(feature = "cli")]
mod source;
pub(crate) mod suite;
#[cfg(feature = "cli")]
pub(crate) mod timing;
