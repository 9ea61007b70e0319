//! The layouts and values that these cases share.

use std::fmt::Debug;

use fastrand::Rng;

use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::Level;
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage};
use crate::{Element, Index, Storable};

/// How the operands of a case lie. Each way needs one form of a kernel, so a case compiles little.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lie {
    /// Every load and store is wide.
    Aligned,
    /// Rows start aligned and have an odd length, so loads are wide and stores are not.
    Ragged,
    /// Nothing is wide.
    Scattered,
}

impl Lie {
    /// Each way, with its name and level. Only `quick` is at the quick level.
    pub fn all(quick: Option<Self>) -> [(Self, &'static str, Level); 3] {
        [(Self::Aligned, "aligned"), (Self::Ragged, "ragged"), (Self::Scattered, "scattered")]
            .map(|(lie, name)| (lie, name, if quick == Some(lie) { Level::Quick } else { Level::Full }))
    }

    /// The nearest length of a row that lies this way.
    pub fn width(self, n: u64) -> u64 {
        match self {
            Self::Aligned => n.next_multiple_of(4),
            Self::Ragged => n | 1,
            Self::Scattered => n,
        }
    }

    /// Scattered operands take turns with three storages.
    pub fn grid(self, turn: usize, [count, m, n]: [u64; 3]) -> Grid {
        let scattered = [Storage::RowOdd, Storage::Backwards, Storage::ColOdd][turn % 3];
        Grid::stored(if self == Self::Scattered { scattered } else { Storage::RowAligned }, count, m, n)
    }
}

/// The entry and row of each row.
pub(super) fn each_row(grid: Grid) -> impl Iterator<Item = (u64, u64)> {
    let [count, m, _] = grid.sizes;
    (0..count).flat_map(move |entry| (0..m).map(move |row| (entry, row)))
}

pub(super) fn row_of<T: Element>(sample: &Sample<T>, (entry, row): (u64, u64)) -> Vec<f64> {
    (0..sample.grid.sizes[2]).map(|col| sample.get(entry, row, col).re).collect()
}

pub(super) fn judge_each_row(grid: Grid, judge: &dyn Fn((u64, u64)) -> Checked<f64>) -> Checked {
    each_row(grid).try_for_each(|row| {
        judge(row).map(drop).map_err(|fault| fault.within(format_args!("(entry, row) {row:?} of {grid:?}")))
    })
}

/// An output between guards. NaN is a right answer for some rows, so it starts as a number that none has.
pub(super) fn output<T: Element>(grid: Grid) -> Sample<T> {
    Sample::from_fn(grid, |_, _, _| -96.0).guarded()
}

/// Of either sign, from 1/16 to 1.
pub(super) fn ordinary(rng: &mut Rng) -> f64 {
    (1.0 + 15.0 * rng.f64()) / if rng.bool() { 16.0 } else { -16.0 }
}

/// A type of ids.
pub(super) trait Id: Storable + Index + Into<i128> {
    /// Keeps the low bits.
    fn wrapping(value: i128) -> Self {
        bytemuck::pod_read_unaligned(&value.to_le_bytes()[..size_of::<Self>()])
    }
}

impl<I: Storable + Index + Into<i128>> Id for I {}

/// Ids for the rows of `matrices`, backwards and with gaps: as one vector on even turns, and as a batch on odd ones.
pub(super) fn id_grids(turn: usize, matrices: Grid) -> (Grid, crate::VecLayout) {
    let [count, m, _] = matrices.sizes;
    let grid = Grid::guarded([count, m, 1], [-2 * m as i64, -2, 0], 1);
    (grid, if turn.is_multiple_of(2) { Grid { sizes: [1, count * m, 1], ..grid } } else { grid }.vectors())
}

pub(super) fn all_equal<T: PartialEq + Debug>(values: &[T], wanted: T, what: &str) -> Checked {
    ensure!(values.iter().all(|value| *value == wanted), "{what} was written: {values:?}");
    Ok(())
}
