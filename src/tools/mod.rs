//! What the command line, the tests and the benchmarks build on the public API.

pub(crate) mod inspect;
pub(crate) mod kernels;
#[cfg(all(test, any(feature = "hip", feature = "wgpu")))]
mod mocked;
pub(crate) mod replay;
mod source;
pub(crate) mod suite;
pub(crate) mod timing;
