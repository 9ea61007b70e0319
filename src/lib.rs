//! GPU linear algebra on any vendor's card: matrix products, batched dot products, sparse
//! triangular solves and iterative solvers.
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
//! | FP8 and other conversions | [`Queue::quantize`], [`Queue::convert`], [`Queue::cast`] |
//! | The steps between a model's products | [`Queue::softmax_rows`], [`Queue::rms_norm_rows`], [`Queue::multiply`], [`Queue::gather_rows`], [`Queue::argmax_rows`] |
//! | 4- and 8-bit weights with a scale for each block | [`Blocked`], [`Queue::quantize_blocks`], [`Checkpoint`] |
//! | Mixtures of experts | [`Groups`] |
//! | `op(A) X = alpha B` for a sparse triangle | [`Triangular`] |
//! | Sparse products | [`Queue::spmv`], [`Queue::spmm`] |
//! | `A x = b` by iteration | [`Krylov`], [`Amg`], [`Ilu0`], [`Ilut`], [`Ic0`], [`Jacobi`] |
//! | Solves in mixed precision, also without `f64` | [`MixedPrecision`], [`Refinement`] |
//! | Replaying a sequence of calls | [`Queue::record`] |
//! | Your own wgpu or HIP code, `ndarray` and `sprs` | [`interop`] |
//! | Matrix Market files | [`HostCsr::open_mtx`], [`HostMatrix`] |
//!
//! Three rules hold throughout. Calls take effect in the order they are made. A call that returns
//! a plain [`Result`] only enqueues, and only a [`Pending`] brings something to the host. Results
//! repeat bit for bit on one device model, driver, release and tuning file.

mod backend;
mod base;
mod formats;
mod gemm;
pub mod interop;
mod io;
mod krylov;
mod op;
mod operand;
mod primitives;
mod runtime;
mod sparse;
#[cfg(feature = "suite")]
mod tools;
mod tuning;
mod vector;

/// What the command line, the tests and the benchmarks use. It is not part of the API, and changes freely.
#[cfg(feature = "suite")]
#[doc(hidden)]
pub mod __private {
    pub use crate::base::element::with_element;

    pub mod suite {
        pub use crate::tools::suite::*;
    }

    #[cfg(feature = "cli")]
    pub mod files {
        pub use crate::base::file::{check_writable, place_of};
        pub use crate::io::{Beside, MatrixFile, real, round_result, save, write_mtx, write_npy};
    }

    #[cfg(feature = "cli")]
    pub mod inspect {
        pub use crate::tools::inspect::*;
    }

    #[cfg(feature = "cli")]
    pub mod kernels {
        pub use crate::tools::kernels::*;
    }

    #[cfg(feature = "cli")]
    pub mod replay {
        pub use crate::tools::replay::*;
    }

    pub mod report {
        pub use crate::tools::report::*;
    }

    #[cfg(feature = "cli")]
    pub mod timing {
        pub use crate::tools::timing::*;
    }
}

pub use base::activation::{Activation, SwiGlu};
pub use base::element::{Element, ElementType, Field, Fp8, Real, Storable};
pub use base::error::{Error, ErrorKind, Pivot, PivotFault, Result};
pub use base::format::BlockFormat;
pub use base::fp8::{F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz};
pub use base::info::{BackendKind, DeviceInfo, DeviceList, Unavailable};
pub use base::layout::{Layout, MatLayout, VecLayout};
pub use base::report::{Progress, Report, Stop};
pub use base::selector::Selector;
pub use base::summation::Summation;
pub use formats::{Checkpoint, Tensor};
pub use gemm::{Gemm, Groups};
pub use half::{bf16, f16};
pub use io::HostMatrix;
pub use krylov::{Baseline, InnerSolve, Krylov, MixedPrecision, Norm, Refinement};
pub use num_complex::{Complex32, Complex64};
pub use operand::batch::{Batch, BatchMut};
pub use operand::blocked::Blocked;
pub use operand::buffer::Buffer;
pub use operand::dynamic::DynBuffer;
pub use operand::scalar::{Scalar, Scale};
pub use operand::view::{MatView, MatViewMut, VecView, VecViewMut, View, ViewMut};
pub use runtime::algorithm::Algorithm;
pub use runtime::device::Device;
pub use runtime::pending::Pending;
pub use runtime::queue::Queue;
pub use runtime::recording::Recording;
pub use sparse::{
    Amg, AmgLevel, AmgOptions, Csr, CsrParts, CsrPartsMut, Diagonal, FactorOptions, HostCsr, Ic0, Ilu0, Ilut,
    IlutOptions, Index, IndexBase, Jacobi, Operator, OperatorFn, RowOrder, Smoother, Transposed, Triangle, Triangular,
    TriangularPlan, operator_fn,
};
pub use vector::{Granularity, Quantizable};

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/dense.md"),
    include_str!("../docs/epilogues.md"),
    include_str!("../docs/grouped.md"),
    include_str!("../docs/dot.md"),
    include_str!("../docs/fp8.md"),
    include_str!("../docs/formats.md"),
    include_str!("../docs/primitives.md"),
    include_str!("../docs/recording.md"),
    include_str!("../docs/sparse.md"),
    include_str!("../docs/solvers.md"),
    include_str!("../docs/multigrid.md"),
    include_str!("../docs/preconditioners.md"),
    include_str!("../docs/browser.md"),
)]
struct Manual;
