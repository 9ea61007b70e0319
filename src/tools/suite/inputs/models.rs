//! The problems by which multigrid is judged.

use std::fmt;

use super::problems::{Problem, rigid_body_modes};
use crate::{Amg, Buffer, Csr, MatLayout, Queue, Result};

/// A problem on a square or a cube, to be solved by CG with multigrid to 1e-8, in f64 and with b all ones.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub(crate) problem: Problem,
    /// The grid's points along each axis.
    pub sides: &'static [i32],
    /// The most steps that it may take.
    pub reach: u64,
}

impl Model {
    /// The most device memory that a set-up may hold at once, over that of its matrix.
    pub const MAX_MEMORY: f64 = 8.0;

    /// Poisson's equation on 1024².
    pub const SQUARE: Self = Self::new(Problem::Poisson, &[1024; 2], 24);
    /// The same on 128³.
    pub const CUBE: Self = Self::new(Problem::Poisson, &[128; 3], 20);

    /// Each kind of problem, at sizes for a GPU.
    pub const TABLE: [Self; 10] = [
        Self::new(Problem::Poisson, &[256; 2], 20),
        Self::SQUARE,
        Self::new(Problem::Poisson, &[64; 3], 18),
        Self::new(Problem::Poisson, &[100; 3], 20),
        Self::new(Problem::Anisotropic, &[256; 2], 30),
        Self::new(Problem::Anisotropic, &[64; 3], 24),
        Self::new(Problem::Jumps, &[256; 2], 24),
        Self::new(Problem::Jumps, &[64; 3], 24),
        Self::new(Problem::Elasticity, &[128; 2], 35),
        Self::new(Problem::Elasticity, &[24; 3], 38),
    ];

    pub(crate) const fn new(problem: Problem, sides: &'static [i32], reach: u64) -> Self {
        Self { problem, sides, reach }
    }

    /// The near-null vectors, one after another. Only elasticity has any.
    pub(crate) fn modes(&self) -> Vec<f64> {
        if self.problem == Problem::Elasticity { rigid_body_modes(self.sides).concat() } else { Vec::new() }
    }

    /// With the defaults, apart from its [`modes`](Self::modes) and their block size.
    pub(crate) async fn set_up(&self, q: &Queue, a: &Csr<f64>, modes: &Buffer<f64>) -> Result<Amg<f64>> {
        if modes.is_empty() {
            return Amg::new(q, a).await;
        }
        let modes = modes.view(MatLayout::col_major(a.nrows(), modes.len() / a.nrows()))?;
        Amg::options().near_null_space(modes).block_size(self.sides.len() as u64).build(q, a).await
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}^{}", format!("{:?}", self.problem).to_lowercase(), self.sides[0], self.sides.len())
    }
}
