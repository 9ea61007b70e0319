//! Timings on whole sparse matrices in f64: products, set-ups and solvers.

mod arrays;
mod cg;
mod generators;
mod multigrid;
mod product;
mod setup;

pub use arrays::CsrArrays;
pub use cg::CgInput;
pub use multigrid::{MultigridInput, Solved};
pub use product::SpmvInput;
pub use setup::SetupInput;
