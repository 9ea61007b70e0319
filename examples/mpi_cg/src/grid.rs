//! The matrices of a cube of points, each made from those of one line of points.

use std::ops::Range;

use wavelin::{Csr, HostCsr, IndexBase, Queue, Result};

/// The coarse grid has about every fourth point along each axis, so a 64th of the unknowns.
const COARSENING: u64 = 4;

/// A matrix for one axis.
struct Line {
    shape: (u64, u64),
    entries: Vec<(u64, u64, f64)>,
}

impl Line {
    fn new(shape: (u64, u64), value: impl Fn(u64, u64) -> f64) -> Self {
        let all = (0..shape.0).flat_map(|i| (0..shape.1).map(move |j| (i, j)));
        Self { shape, entries: all.map(|(i, j)| (i, j, value(i, j))).filter(|entry| entry.2 != 0.0).collect() }
    }

    fn identity(len: u64) -> Self {
        Self::new((len, len), |i, j| f64::from(i == j))
    }

    fn differences(len: u64) -> Self {
        Self::new((len, len), |i, j| if i == j { 2.0 } else { -f64::from(i.abs_diff(j) == 1) })
    }
}

/// The sum of the Kronecker products of each term's matrices. The first in a term is that of the slowest axis.
fn assemble(q: &Queue, terms: &[[&Line; 3]]) -> Result<Csr<f64>> {
    let (mut rows, mut cols, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for [z, y, x] in terms {
        for (of_z, of_y) in z.entries.iter().flat_map(|of_z| y.entries.iter().map(move |of_y| (of_z, of_y))) {
            for of_x in &x.entries {
                rows.push((of_z.0 * y.shape.0 + of_y.0) * x.shape.0 + of_x.0);
                cols.push((of_z.1 * y.shape.1 + of_y.1) * x.shape.1 + of_x.1);
                values.push(of_z.2 * of_y.2 * of_x.2);
            }
        }
    }
    let shape = terms[0].iter().fold((1, 1), |shape, line| (shape.0 * line.shape.0, shape.1 * line.shape.1));
    HostCsr::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero)?.upload(q)
}

/// The planes of the cube that one rank holds.
pub struct Grid {
    pub side: u64,
    pub planes: Range<u64>,
}

impl Grid {
    /// The seven-point stencil among this rank's points.
    pub fn block(&self, q: &Queue) -> Result<Csr<f64>> {
        let lens = [self.planes.end - self.planes.start, self.side];
        let ([same_z, same], [along_z, along]) = (lens.map(Line::identity), lens.map(Line::differences));
        assemble(q, &[[&along_z, &same, &same], [&same_z, &along, &same], [&same_z, &same, &along]])
    }

    fn coarse_side(&self) -> u64 {
        (self.side / COARSENING).max(1)
    }

    /// The function that is 1 at a coarse point, and falls in straight lines to 0 at the next ones or at the boundary.
    fn hat(&self, point: u64, coarse: u64) -> f64 {
        let [before, peak, after] =
            [0, 1, 2].map(|i| ((coarse + i) * (self.side + 1) / (self.coarse_side() + 1)) as f64);
        let at = (point + 1) as f64;
        ((at - before) / (peak - before)).min((after - at) / (after - peak)).max(0.0)
    }

    /// This rank's rows of P, which interpolates from the coarse grid.
    pub fn interpolation(&self, q: &Queue) -> Result<Csr<f64>> {
        let [along_z, along] = [self.planes.clone(), 0..self.side].map(|points| {
            Line::new((points.end - points.start, self.coarse_side()), |i, j| self.hat(points.start + i, j))
        });
        assemble(q, &[[&along_z, &along, &along]])
    }

    /// All of `Pᵀ A P`.
    pub fn coarse_matrix(&self, q: &Queue) -> Result<Csr<f64>> {
        let hat = |point, coarse| self.hat(point, coarse);
        let rise = |point: u64, coarse| hat(point, coarse) - point.checked_sub(1).map_or(0.0, |last| hat(last, coarse));
        let [same, along] = [&hat as &dyn Fn(u64, u64) -> f64, &rise].map(|f| {
            Line::new((self.coarse_side(), self.coarse_side()), |i, j| {
                (0..=self.side).map(|at| f(at, i) * f(at, j)).sum()
            })
        });
        assemble(q, &[[&along, &same, &same], [&same, &along, &same], [&same, &same, &along]])
    }
}
