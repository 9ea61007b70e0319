//! The benchmarks' matrices, each made row by row so that millions of entries take well under a second.

use fastrand::Rng;

use super::arrays::CsrArrays;
use crate::tools::suite::problems::Problem;

/// Values from (-1, 1).
pub(super) fn random_vector(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

impl CsrArrays {
    /// With random values. `columns_of` appends a row's columns, in order.
    fn from_rows(n: usize, mut columns_of: impl FnMut(i32, &mut Vec<i32>)) -> Self {
        let (mut offsets, mut columns) = (vec![0], Vec::new());
        for row in 0..n as i32 {
            columns_of(row, &mut columns);
            offsets.push(columns.len() as i32);
        }
        Self { values: random_vector(columns.len(), 1), offsets, columns }
    }

    /// Replaces each row's values, given the place of its diagonal among them.
    fn with_rows(mut self, change: impl Fn(&mut [f64], usize)) -> Self {
        for (row, ends) in (0..).zip(self.offsets.windows(2)) {
            let entries = ends[0] as usize..ends[1] as usize;
            let diagonal = self.columns[entries.clone()].partition_point(|&column| column < row);
            change(&mut self.values[entries], diagonal);
        }
        self
    }

    /// The Laplacian on a grid with these sides.
    pub fn grid(sides: &[i32]) -> Self {
        let (offsets, columns, values) = Problem::Poisson.arrays(sides);
        Self { offsets, columns, values }
    }

    /// A 27-point stencil on a cube of nodes, with three unknowns at each.
    pub fn brick(side: i32) -> Self {
        let near = |at: i32| (at - 1).max(0)..(at + 2).min(side);
        Self::from_rows(3 * side.pow(3) as usize, |row, columns| {
            let [xs, ys, zs] = [1, side, side * side].map(|stride| near(row / 3 / stride % side));
            for line in zs.flat_map(|z| ys.clone().map(move |y| (z * side + y) * side)) {
                columns.extend(3 * (line + xs.start)..3 * (line + xs.end));
            }
        })
    }

    /// A directed graph. Each end of an edge is `floor(n u⁴)` for uniform u, through a random permutation, so a few rows
    /// are very long. Edges that coincide are one entry.
    pub fn graph(n: usize, edges: usize) -> Self {
        let (mut rng, mut names) = (Rng::with_seed(2), Vec::from_iter(0..n as u64));
        rng.shuffle(&mut names);
        let mut end = || names[(n as f64 * rng.f64().powi(4)) as usize];
        let mut edges = Vec::from_iter((0..edges).map(|_| end() << 32 | end()));
        edges.sort_unstable();
        edges.dedup();
        let mut edges = edges.into_iter().peekable();
        Self::from_rows(n, |row, columns| {
            columns
                .extend(std::iter::from_fn(|| edges.next_if(|edge| edge >> 32 == row as u64)).map(|edge| edge as i32))
        })
    }

    /// A dominant diagonal, crossed by a dense row and a dense column. They are the middle ones, so that both triangles
    /// have a part of each.
    pub fn cross(n: i32) -> Self {
        let pattern = Self::from_rows(n as usize, |row, columns| match n / 2 {
            middle if row == middle => columns.extend(0..n),
            middle => columns.extend([row.min(middle), row.max(middle)]),
        });
        pattern.with_rows(|values, diagonal| values[diagonal] = 1.0 + values.iter().map(|it| it.abs()).sum::<f64>())
    }
}

#[test]
fn each_matrix_has_its_count_of_entries() -> crate::Result<()> {
    let grid = CsrArrays::grid(&[5, 4, 3]);
    assert!(grid.host()?.is_hermitian());
    assert_eq!(grid.multiply(&[1.0; 60]).iter().sum::<f64>(), 2.0 * (20.0 + 15.0 + 12.0));
    for (matrix, entries) in [(grid, 7 * 60 - 94), (CsrArrays::brick(4), 9 * 1000), (CsrArrays::cross(10), 28)] {
        assert_eq!(matrix.host()?.nnz(), entries);
    }
    let graph = CsrArrays::graph(1 << 10, 1 << 13);
    let longest = graph.offsets.windows(2).map(|ends| ends[1] - ends[0]).max();
    assert!(graph.host()?.nnz() == graph.values.len() as u64 && graph.values.len() > 1 << 12 && longest > Some(300));
    Ok(())
}
