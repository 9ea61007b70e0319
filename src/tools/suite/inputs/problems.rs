//! Partial differential equations on grids of any size, made row by row so that millions of rows take little time.

use crate::{Field, HostCsr, IndexBase, Result};

/// Each is symmetric and positive definite. A grid's first side is its fastest axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    /// The Laplacian, with zero beyond the boundary.
    Poisson,
    /// The same, a thousand times weaker along the slowest axis.
    Anisotropic,
    /// Diffusion with coefficients of 1 and 10⁴, in a checkerboard of eight blocks a side.
    Jumps,
    /// Bilinear or trilinear elements with a Poisson ratio of 0.3, in plane strain if there are two axes. Each point has
    /// an unknown for each axis. The side before the first point of the fastest axis is clamped.
    Elasticity,
}

/// One axis of a grid, and where a point lies along it.
#[derive(Clone, Copy)]
struct Axis {
    side: i32,
    stride: i32,
    at: i32,
}

impl Axis {
    fn all(sides: &[i32], point: i32) -> impl Iterator<Item = Self> {
        sides.iter().scan(1, move |next, &side| {
            let stride = std::mem::replace(next, *next * side);
            Some(Self { side, stride, at: point / stride % side })
        })
    }

    fn has(self, step: i32) -> bool {
        (0..self.side).contains(&(self.at + step))
    }
}

type Row = Vec<(i32, f64)>;

impl Problem {
    /// The unknowns at each point.
    pub fn block_size(self, sides: &[i32]) -> usize {
        if self == Self::Elasticity { sides.len() } else { 1 }
    }

    /// The offsets, sorted columns and values.
    pub fn arrays(self, sides: &[i32]) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
        let (mut offsets, mut entries, mut axes, mut row) = (vec![0], (Vec::new(), Vec::new()), Vec::new(), Row::new());
        for point in 0..sides.iter().product() {
            axes.splice(.., Axis::all(sides, point));
            for unknown in 0..self.block_size(sides) {
                match self {
                    Self::Elasticity => elasticity(&axes, point, unknown, &mut row),
                    _ => self.diffusion(&axes, point, &mut row),
                }
                row.sort_unstable_by_key(|entry| entry.0);
                entries.extend(row.drain(..));
                offsets.push(entries.0.len() as i32);
            }
        }
        (offsets, entries.0, entries.1)
    }

    pub fn matrix<S: Field>(self, sides: &[i32]) -> Result<HostCsr<S>> {
        let (offsets, columns, values) = self.arrays(sides);
        let (n, values) = (offsets.len() as u64 - 1, Vec::from_iter(values.into_iter().map(S::narrow)));
        HostCsr::from_parts((n, n), &offsets, &columns, &values, IndexBase::Zero)
    }

    /// A face has the harmonic mean of the coefficients on its two sides, or on the boundary that of its one cell.
    fn diffusion(self, axes: &[Axis], point: i32, row: &mut Row) {
        let coefficient = |along: usize, step: i32| {
            let block = |(i, axis): (usize, &Axis)| 8 * (axis.at + if i == along { step } else { 0 }) / axis.side;
            match self {
                Self::Anisotropic if along + 1 == axes.len() => 1e-3,
                Self::Jumps if axes.iter().enumerate().map(block).sum::<i32>() % 2 == 1 => 1e4,
                _ => 1.0,
            }
        };
        let mut diagonal = 0.0;
        for (along, axis) in axes.iter().enumerate() {
            for step in [-1, 1] {
                let [here, there] = [0, if axis.has(step) { step } else { 0 }].map(|step| coefficient(along, step));
                let face = if here == there { here } else { 2.0 * here * there / (here + there) };
                diagonal += face;
                row.extend(axis.has(step).then_some((point + step * axis.stride, -face)));
            }
        }
        row.push((point, diagonal));
    }
}

/// The integral along one axis of two hat functions `step` apart. Each is differentiated if its flag is set.
fn hats(axis: Axis, is_clamped: bool, step: i32, differentiated: [bool; 2]) -> f64 {
    // `side` is -1 for the element before the point, and 1 for that after it.
    let element = |side: i32| {
        let [ours, theirs] = [-side, if step == 0 { -side } else { side }].map(f64::from);
        match differentiated {
            [true, true] => ours * theirs,
            [true, false] => ours / 2.0,
            [false, true] => theirs / 2.0,
            [false, false] => (3.0 + ours * theirs) / 12.0,
        }
    };
    let is_shared = |&side: &i32| (step == 0 || step == side) && (axis.has(side) || is_clamped && side < 0);
    [-1, 1].into_iter().filter(is_shared).map(element).sum()
}

/// Zeros among a neighbour's unknowns are stored, as an assembly leaves them.
fn elasticity(axes: &[Axis], point: i32, i: usize, row: &mut Row) {
    const RATIO: f64 = 0.3;
    let (lambda, mu, count) = (RATIO / (1.0 + RATIO) / (1.0 - 2.0 * RATIO), 0.5 / (1.0 + RATIO), axes.len());
    for neighbour in 0..3i32.pow(count as u32) {
        let steps = || axes.iter().enumerate().map(|(a, &axis)| (a, axis, neighbour / 3i32.pow(a as u32) % 3 - 1));
        if !steps().all(|(_, axis, step)| axis.has(step)) {
            continue;
        }
        let integral =
            |i, j| steps().map(|(a, axis, step)| hats(axis, a == 0, step, [a == i, a == j])).product::<f64>();
        let first = (point + steps().map(|(_, axis, step)| step * axis.stride).sum::<i32>()) * count as i32;
        row.extend((0..count).map(|j| {
            let shear = if i == j { (0..count).map(|a| integral(a, a)).sum() } else { 0.0 };
            (first + j as i32, lambda * integral(i, j) + mu * (integral(j, i) + shear))
        }));
    }
}

/// For elasticity: a translation along each axis, then a rotation about the centre in each plane.
pub(crate) fn rigid_body_modes(sides: &[i32]) -> Vec<Vec<f64>> {
    let mode = |motion: &dyn Fn(usize, &[f64]) -> f64| {
        let at_point = |point| {
            let place = Vec::from_iter(Axis::all(sides, point).map(|it| f64::from(2 * it.at + 1 - it.side) / 2.0));
            (0..sides.len()).map(move |unknown| motion(unknown, &place))
        };
        Vec::from_iter((0..sides.iter().product()).flat_map(at_point))
    };
    let translations = (0..sides.len()).map(|i| mode(&|unknown, _| f64::from(unknown == i)));
    let rotation = |(i, j): (usize, usize)| {
        mode(&|unknown, place| f64::from(unknown == j) * place[i] - f64::from(unknown == i) * place[j])
    };
    translations.chain((0..sides.len()).flat_map(|j| (0..j).map(move |i| (i, j))).map(rotation)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_problem_is_symmetric_and_has_its_coefficients() -> Result<()> {
        // The row of the cell (1, 0), whose neighbour (2, 0) lies in the next block of the checkerboard.
        let jump = 2e4 / 10001.0;
        let rows = [
            (Problem::Poisson, [-1.0, 4.0, -1.0, -1.0]),
            (Problem::Anisotropic, [-1.0, 2.002, -1.0, -1e-3]),
            (Problem::Jumps, [-1.0, 3.0 + jump, -jump, -1.0]),
        ];
        for (problem, wanted) in rows {
            approx::assert_abs_diff_eq!(problem.arrays(&[16, 16]).2[3..7], wanted[..], epsilon = 1e-14);
        }
        for problem in [Problem::Poisson, Problem::Anisotropic, Problem::Jumps, Problem::Elasticity] {
            assert!(
                problem.matrix::<f64>(&[9, 11])?.is_hermitian() && problem.matrix::<f64>(&[4, 3, 5])?.is_hermitian()
            );
        }
        Ok(())
    }

    #[test]
    fn a_rigid_motion_strains_only_the_clamped_side() -> Result<()> {
        for (sides, count) in [(&[5, 4][..], 3), (&[4, 3, 5], 6)] {
            let (matrix, modes) = (Problem::Elasticity.matrix::<f64>(sides)?, rigid_body_modes(sides));
            assert_eq!(modes.len(), count);
            for mode in modes {
                let mut forces = vec![0.0; mode.len()];
                matrix.triplets().for_each(|(row, col, value)| forces[row as usize] += value * mode[col as usize]);
                let strained = Vec::from_iter((0..forces.len()).filter(|&row| forces[row].abs() > 1e-13));
                assert!(!strained.is_empty() && strained.iter().all(|row| (row / sides.len()) as i32 % sides[0] == 0));
            }
        }
        Ok(())
    }
}
