//! GPU linear algebra on any vendor's card: matrix products, batched dot products and sparse
//! triangular solves.
//!
//! Open a [`Device`], make [`Buffer`]s on its [`Queue`], and pass views of them to a routine:
//!
//! ```
//! use wavelin::{Device, Gemm, MatLayout};
//!
//! let device = Device::open().wait()?; // the best GPU, or else the CPU
//! let q = device.queue();
//! let a = q.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let mut d = q.zeros::<f32>(4)?;
//!
//! let a = a.view(MatLayout::row_major(2, 3))?;
//! Gemm::new(a, a.t()).run(q, d.view_mut(MatLayout::row_major(2, 2))?)?;
//! assert_eq!(q.read(&d).wait()?, [14.0, 32.0, 32.0, 77.0]);
//! # wavelin::Result::<()>::Ok(())
//! ```
//!
//! | Routine | Start at |
//! |---|---|
//! | Batched products with scales, bias and activation | [`Gemm`] |
//! | Batched dot products and norms | [`Queue::dot`], [`Queue::nrm2`] |
//! | Copying, filling, scaling and adding | [`Queue::copy`], [`Queue::fill`], [`Queue::scale`], [`Queue::axpby`] |
//! | FP8 and other conversions | [`Queue::quantize`], [`Queue::convert`] |
//! | `op(A) X = alpha B` for a sparse triangle | [`Triangular`] |
//! | Sparse products | [`Queue::spmv`], [`Queue::spmm`] |
//! | `A x = b` by iteration | [`Krylov`], [`Ilu0`], [`Ic0`], [`Jacobi`] |
//! | Your own wgpu or HIP code, `ndarray` and `sprs` | [`interop`] |
//! | Matrix Market files | [`HostCsr::open_mtx`], [`HostMatrix`] |
//!
//! Three rules hold throughout. Calls take effect in the order they are made. A call that returns
//! a plain [`Result`] only enqueues, and only a [`Pending`] brings something to the host. Results
//! repeat bit for bit on one device model, driver, release and tuning file.

mod activation;
mod algorithm;
mod argument;
mod backend;
mod batch;
mod buffer;
#[cfg(feature = "cli")]
mod conformance;
mod device;
mod element;
mod error;
mod file;
mod fp8;
mod gemm;
mod info;
pub mod interop;
mod io;
mod krylov;
mod layout;
mod listing;
#[cfg(feature = "cli")]
mod measure;
#[cfg(all(test, feature = "cli", any(feature = "hip", feature = "wgpu")))]
mod mocked;
mod pending;
mod queue;
mod report;
mod scalar;
mod selector;
mod shape;
mod sparse;
mod transfer;
mod trust;
mod tuning;
mod vector;
mod view;

/// What the command line, the tests and the benchmarks use. It is not part of the API, and changes freely.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod __private {
    pub use crate::element::with_element;

    pub mod conformance {
        pub use crate::conformance::*;
    }

    pub mod files {
        pub use crate::file::check_writable;
        pub use crate::io::{Beside, MatrixFile, real, round_result, save, write_mtx, write_npy};
    }

    pub mod measure {
        pub use crate::measure::*;
    }
}

pub use activation::Activation;
pub use algorithm::Algorithm;
pub use batch::{Batch, BatchMut};
pub use buffer::Buffer;
pub use device::Device;
pub use element::{Element, ElementType, Field, Fp8, Real, Storable};
pub use error::{Error, ErrorKind, Pivot, PivotFault, Result};
pub use fp8::{F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz};
pub use gemm::Gemm;
pub use half::{bf16, f16};
pub use info::{BackendKind, DeviceInfo, DeviceList, Unavailable};
pub use io::HostMatrix;
pub use krylov::{Baseline, Krylov, Norm};
pub use layout::{Layout, MatLayout, VecLayout};
pub use num_complex::{Complex32, Complex64};
pub use pending::Pending;
pub use queue::Queue;
pub use report::{Progress, Report, Stop};
pub use scalar::{Scalar, Scale};
pub use selector::Selector;
pub use sparse::{
    Csr, Diagonal, HostCsr, Ic0, Ilu0, Index, IndexBase, Jacobi, Operator, Triangle, Triangular, TriangularPlan,
};
pub use vector::{Granularity, Quantizable};
pub use view::{MatView, MatViewMut, VecView, VecViewMut, View, ViewMut};

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/dense.md"), include_str!("../docs/dot.md"), include_str!("../docs/fp8.md"), include_str!("../docs/sparse.md"), include_str!("../docs/solvers.md"))]
struct Manual;
