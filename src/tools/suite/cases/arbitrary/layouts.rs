//! Layouts of any kind, and what a model of its own says about each.

use std::collections::HashSet;

use fastrand::Rng;

use crate::tools::suite::checked::{Checked, Fault, ensure};
use crate::tools::suite::harness::Trial;
use crate::tools::suite::inputs::sample::{Grid, Sample, Values};
use crate::{Buffer, Element, ErrorKind, MatView, MatViewMut, Result, VecView, VecViewMut};

/// Values at which 32- and 64-bit arithmetic goes wrong.
pub(super) fn extreme(rng: &mut Rng) -> u64 {
    (1u64 << [31, 32, 33, 62, 63][rng.usize(..5)]).wrapping_mul(rng.u64(1..=2)).wrapping_add_signed(rng.i64(-1..=1))
}

/// Mostly small, and sometimes across the edge of a tile.
pub(super) fn side(rng: &mut Rng) -> u64 {
    match rng.u8(..16) {
        0 => 0,
        1..=3 => 4 * rng.u64(1..=10),
        4 => rng.u64(30..70),
        _ => rng.u64(1..10),
    }
}

fn reach(grid: &Grid) -> [i128; 2] {
    let each = (0..3).map(|i| i128::from(grid.sizes[i].saturating_sub(1)) * i128::from(grid.strides[i]));
    each.fold([0, 0], |[low, high], far| [low.saturating_add(far.min(0)), high.saturating_add(far.max(0))])
}

/// Often valid and with no element to spare at either end, and often just short of valid.
pub(super) fn draw(sizes: [u64; 3], rng: &mut Rng) -> Grid {
    let (mut order, mut strides, mut next) = ([0, 1, 2], [0; 3], [1, 1, 1, 2][rng.usize(..4)]);
    rng.shuffle(&mut order);
    let (alignment, is_wild) = ([1, 1, 4, 16][rng.usize(..4)], rng.u8(..3) == 0);
    for axis in order {
        strides[axis] = match if is_wild { rng.u8(..6) } else { 9 } {
            0 => rng.i64(-9..=9),
            1 => extreme(rng) as i64,
            2 => 0,
            3 | 4 => -next,
            _ => next,
        };
        next = (next as u64 * sizes[axis].clamp(1, 100) + rng.u64(..3) / 2).next_multiple_of(alignment) as i64;
    }
    let mut grid = Grid { sizes, strides, offset: 0, len: 0, shuffled: false };
    let [low, high] = reach(&grid).map(|far| far.unsigned_abs().min(1 << 18) as u64);
    let mut slack = || match rng.u8(..12) {
        0 => -1,
        1 | 2 => rng.i64(1..20),
        _ => 0,
    };
    grid.offset = low.saturating_add_signed(slack());
    grid.len = (grid.offset + high + 1).saturating_add_signed(slack());
    grid.offset = if rng.u8(..30) == 0 { extreme(rng) } else { grid.offset };
    grid
}

pub(super) fn is_inside(grid: &Grid) -> bool {
    let [low, high] = reach(grid).map(|far| far.saturating_add(grid.offset.into()));
    grid.sizes.contains(&0) || (low >= 0 && high < grid.len.into())
}

fn is_distinct(grid: &Grid) -> bool {
    let elements = grid.sizes.iter().fold(1u64, |all, &len| all.saturating_mul(len));
    let mut seen = HashSet::new();
    if (1..=grid.len).contains(&elements) {
        grid.for_each(|entry, row, col| _ = seen.insert(grid.at(entry, row, col)));
    }
    seen.len() as u64 == elements
}

/// Whether the layout was taken as an input, and as an output. Fails if either should not have been.
pub(super) fn offer<T: Element>(buffer: &mut Buffer<T>, grid: &Grid) -> Checked<[bool; 2]> {
    let errors = [buffer.view(grid.matrices()).err(), buffer.view_mut(grid.matrices()).err()];
    let [reads, writes] = [&errors[0], &errors[1]].map(Option::is_none);
    let is_countable = grid.sizes.iter().fold(1u64, |all, &len| all.saturating_mul(len)) <= i64::MAX as u64;
    ensure!(reads == (is_inside(grid) && is_countable), "{grid:?} as an input gave {:?}", errors[0]);
    ensure!(!writes || (reads && is_distinct(grid)), "{grid:?} was taken as an output");
    ensure!(errors.iter().flatten().all(|error| error.kind() == ErrorKind::InvalidArgument), "{errors:?}");
    Ok([reads, writes])
}

/// Small integers in a layout that the library took. The rest of the buffer is NaN.
pub(super) struct Taken<T> {
    pub host: Sample<T>,
    pub buffer: Buffer<T>,
}

impl<T: Element> Taken<T> {
    pub fn input(trial: &mut Trial, sizes: [u64; 3]) -> Checked<Self> {
        Self::draw(trial, sizes, 0)
    }

    pub fn output(trial: &mut Trial, sizes: [u64; 3]) -> Checked<Self> {
        Self::draw(trial, sizes, 1)
    }

    fn draw(trial: &mut Trial, sizes: [u64; 3], role: usize) -> Checked<Self> {
        for _ in 0..1000 {
            let grid = draw(sizes, &mut trial.rng);
            let mut buffer = trial.q.zeros(grid.len)?;
            if offer(&mut buffer, &grid)?[role] {
                let host = Sample::new(grid, Values::Integers, &mut trial.rng);
                let host = if role == 1 { host.guarded() } else { host };
                return Ok(trial.q.write(&mut buffer, &host.data).map(|()| Self { host, buffer })?);
            }
        }
        Err(Fault::Failed(format!("no layout of {sizes:?} was taken")))
    }

    pub fn matrices(&self) -> Result<MatView<'_, T>> {
        self.buffer.view(self.host.grid.matrices())
    }

    pub fn matrices_mut(&mut self) -> Result<MatViewMut<'_, T>> {
        self.buffer.view_mut(self.host.grid.matrices())
    }

    pub fn vectors(&self) -> Result<VecView<'_, T>> {
        self.buffer.view(self.host.grid.vectors())
    }

    pub fn vectors_mut(&mut self) -> Result<VecViewMut<'_, T>> {
        self.buffer.view_mut(self.host.grid.vectors())
    }

    pub fn at(&self, entry: u64, row: u64, col: u64) -> f64 {
        self.host.get(entry, row, col).re
    }

    /// Passes if each element is as wanted, and all else has kept its bits. That is then its value.
    pub async fn holds(
        &mut self,
        trial: &Trial<'_>,
        what: &str,
        wanted: impl Fn(&Self, u64, u64, u64) -> f64,
    ) -> Checked {
        self.holds_within(trial, what, |old, e, i, j| (wanted(old, e, i, j), 0.0)).await
    }

    /// As `holds`, where `wanted` also gives how far off each element may be.
    pub async fn holds_within(
        &mut self,
        trial: &Trial<'_>,
        what: &str,
        wanted: impl Fn(&Self, u64, u64, u64) -> (f64, f64),
    ) -> Checked {
        let (grid, mut wrong) = (self.host.grid, None);
        let got = self.host.updated(trial.q.read(&self.buffer).await?).map_err(|fault| fault.within(what))?;
        grid.for_each(|e, i, j| {
            let (wanted, slack) = wanted(self, e, i, j);
            let (got, wanted) = (got.data[grid.at(e, i, j)], T::narrow(wanted));
            let is_right = got.widen() == wanted.widen() || (got.widen() - wanted.widen()).l1_norm() <= slack;
            wrong = wrong.or((!is_right).then_some(([e, i, j], got, wanted)));
        });
        ensure!(wrong.is_none(), "{what}: place, value and wanted are {wrong:?} in {grid:?}");
        self.host = got;
        Ok(())
    }
}
