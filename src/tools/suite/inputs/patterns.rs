//! The shapes of sparse matrix that lead kernels down different paths.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::sample::{dominant, rebuilt, stencil};
use crate::{Field, HostCsr, IndexBase, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    Diagonal,
    Chain,
    Grid2d,
    Grid3d,
    /// A few entries a row, anywhere: few levels, some wide enough for a launch of their own.
    Scattered,
    Dense,
    /// A full last row and a full first column.
    Arrow,
    /// Rows of every length from none to nearly full, in no order.
    Uneven,
}

impl Pattern {
    pub const ALL: [Self; 8] = [
        Self::Diagonal,
        Self::Chain,
        Self::Grid2d,
        Self::Grid3d,
        Self::Scattered,
        Self::Dense,
        Self::Arrow,
        Self::Uneven,
    ];

    /// The number of rows, about `scale` times the usual, and the strict lower pattern.
    fn lower(self, scale: u64, rng: &mut Rng) -> (u64, Vec<(u64, u64)>) {
        let grid = |sides: &[u64]| (sides.iter().product(), stencil(sides).collect());
        let n = 500 * scale;
        match self {
            Self::Diagonal => (301, Vec::new()),
            Self::Chain => grid(&[70 * scale]),
            Self::Grid2d => grid(&[17, 4 * scale + 15]),
            Self::Grid3d => grid(&[13, 11, 2 * scale + 1]),
            Self::Scattered => {
                (n, (0..3 * n).map(|_| (rng.u64(..n), rng.u64(..n))).filter(|(row, col)| col < row).collect())
            }
            Self::Dense => {
                (35 + 5 * scale, (0..35 + 5 * scale).flat_map(|row| (0..row).map(move |col| (row, col))).collect())
            }
            Self::Arrow => (n, (1..n - 1).flat_map(|i| [(i, 0), (n - 1, i)]).collect()),
            Self::Uneven => {
                let mut end = || (n as f64 * rng.f64().powi(4)) as u64 * 7919 % n;
                let edges = (0..8 * n).map(|_| (end(), end())).filter(|(i, j)| i != j);
                (n, BTreeSet::from_iter(edges.map(|(i, j)| (i.max(j), i.min(j)))).into_iter().collect())
            }
        }
    }

    /// A diagonally dominant matrix with this pattern in both triangles, and other values in each.
    pub fn matrix<S: Field>(self, scale: u64, rng: &mut Rng) -> Result<HostCsr<S>> {
        let (n, lower) = self.lower(scale, rng);
        dominant(n, lower.iter().flat_map(|&(row, col)| [(row, col), (col, row)]), true, rng)
    }

    /// A Hermitian one with a positive diagonal, which is then positive definite.
    pub fn definite<S: Field>(self, scale: u64, rng: &mut Rng) -> Result<HostCsr<S>> {
        let matrix = self.matrix::<S>(scale, rng)?;
        let mirrored = |(row, col, value): (u64, u64, S)| match value.widen() {
            value if row == col => [(row, col, (value.norm() / 2.0).into()); 2],
            value => [(row, col, value), (col, row, value.conj())],
        };
        rebuilt(&matrix, matrix.triplets().filter(|(row, col, _)| col <= row).flat_map(mirrored))
    }
}

/// A square matrix from CSR arrays counted from 0.
pub(crate) fn square<S: Field>(offsets: &[u32], indices: &[u32], values: &[f64]) -> Result<HostCsr<S>> {
    let (n, values): (_, Vec<_>) = (offsets.len() as u64 - 1, values.iter().map(|&value| S::narrow(value)).collect());
    HostCsr::from_parts((n, n), offsets, indices, &values, IndexBase::Zero)
}
