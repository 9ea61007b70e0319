//! Working with other libraries' devices, memory and arrays. The types of wgpu, `ndarray` and `sprs`
//! appear here and nowhere else in the API.

#[cfg(feature = "hip")]
pub mod hip;
#[cfg(feature = "ndarray")]
pub mod ndarray;
#[cfg(any(feature = "hip", feature = "wgpu"))]
mod raw;
#[cfg(feature = "sprs")]
pub mod sprs;
#[cfg(feature = "wgpu")]
pub mod wgpu31;

#[cfg(any(feature = "hip", feature = "wgpu"))]
pub use raw::RawView;
