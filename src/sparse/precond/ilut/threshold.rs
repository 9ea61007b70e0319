//! Gaussian elimination row by row on the host, which drops what is small beside its pivot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use num_complex::ComplexFloat;

use super::support::{fault, filled, not_finite};
use crate::base::element::Field;
use crate::base::error::{ErrorKind, PivotFault, Result};
use crate::sparse::matrix::fallible::{collect, exhausted, push, with_capacity};
use crate::sparse::matrix::pattern::Pattern;

/// A row keeps its planned pivot unless that is below this fraction of another candidate.
const PIVOT_THRESHOLD: f64 = 0.1;

/// A pivot below this has cancelled, since the scaled matrix's entries are about 1.
const CANCELLED: f64 = 64.0 * f64::EPSILON;

/// The elimination may take this many multiplications for each entry that the factors may have. Each retry gets half
/// as many as the try before it.
const WORK_PER_ENTRY: u64 = 128;

/// A retry multiplies the drop tolerance by the first of these, and makes it at least the second.
const RAISE: (f64, f64) = (10.0, 1e-5);

/// `f64` or `Complex64`.
pub(super) trait Wide: Field + ComplexFloat<Real = f64> {}

impl<W: Field + ComplexFloat<Real = f64>> Wide for W {}

/// A scaled matrix, and the row and the column that each step is planned to take.
pub(super) struct Problem<'a, W> {
    pub pattern: &'a Pattern,
    pub values: &'a [W],
    pub rows: &'a [u32],
    pub columns: &'a [u32],
}

/// A row for each step: its entries of L, its pivot, and then the rest of U. Columns are the matrix's own.
pub(super) struct Lu<W> {
    pub offsets: Vec<u32>,
    pub entries: Vec<(u32, W)>,
    pivots: Vec<u32>,
    /// The column that each step took, and the step that took each column.
    pub columns: Vec<u32>,
    pub steps: Vec<u32>,
    pub tolerance: f64,
}

/// The row that is being eliminated.
struct Row<W> {
    values: Vec<W>,
    is_held: Vec<bool>,
    /// The earlier steps whose columns it holds, and its other columns.
    earlier: BinaryHeap<Reverse<u32>>,
    later: Vec<u32>,
}

impl<W: Wide> Row<W> {
    /// Both lists have room for every column.
    fn new(n: usize) -> Result<Self> {
        let mut earlier = BinaryHeap::new();
        earlier.try_reserve_exact(n).map_err(exhausted)?;
        Ok(Self { values: filled(n, W::ZERO)?, is_held: filled(n, false)?, earlier, later: with_capacity(n)? })
    }

    #[inline]
    fn add(&mut self, col: u32, value: W, steps: &[u32], now: u32) {
        let place = col as usize;
        self.values[place] = self.values[place] + value;
        if !std::mem::replace(&mut self.is_held[place], true) {
            if steps[place] < now { self.earlier.push(Reverse(steps[place])) } else { self.later.push(col) }
        }
    }

    fn take(&mut self, col: u32) -> W {
        self.is_held[col as usize] = false;
        std::mem::replace(&mut self.values[col as usize], W::ZERO)
    }
}

impl<W: Wide> Problem<'_, W> {
    /// Factors with at most `most` entries, which must allow the pivots. Raising the tolerance for all rows alike gives
    /// better ones than cutting the last rows short, and an infinite tolerance keeps the pivots alone.
    pub fn factor(&self, mut tolerance: f64, most: u64) -> Result<Lu<W>> {
        let mut work = WORK_PER_ENTRY * most;
        loop {
            if let Some(lu) = self.attempt(tolerance, most, work)? {
                return Ok(lu);
            }
            tolerance = if tolerance < 1.0 { (RAISE.0 * tolerance).max(RAISE.1) } else { f64::INFINITY };
            work /= 2;
        }
    }

    fn attempt(&self, tolerance: f64, most: u64, most_work: u64) -> Result<Option<Lu<W>>> {
        let (mut lu, mut row, mut work) = (Lu::new(self.columns, tolerance)?, Row::new(self.rows.len())?, 0);
        for (now, &given) in (0..).zip(self.rows) {
            for entry in self.pattern.row(given as usize) {
                row.add(self.pattern.columns[entry], self.values[entry], &lu.steps, now);
            }
            work += lu.eliminate(&mut row, now)?;
            if lu.close(&mut row, now)?.l1_norm() < CANCELLED {
                let cause = format!("the matrix is singular, or a drop tolerance of {tolerance:e} is too large for it");
                return Err(fault(ErrorKind::Breakdown, given, PivotFault::Zero, "has no pivot left", &cause));
            }
            if !lu.entries[lu.offsets[now as usize] as usize..].iter().all(|entry| entry.1.is_finite()) {
                return Err(not_finite(given));
            }
            if lu.entries.len() as u64 > most || work > most_work {
                return Ok(None);
            }
        }
        Ok(Some(lu))
    }
}

impl<W: Wide> Lu<W> {
    fn new(columns: &[u32], tolerance: f64) -> Result<Self> {
        let n = columns.len();
        let (mut offsets, mut steps) = (with_capacity(n + 1)?, filled(n, 0)?);
        offsets.push(0);
        (0..).zip(columns).for_each(|(step, &col)| steps[col as usize] = step);
        let (pivots, columns) = (with_capacity(n)?, collect(columns.iter().copied())?);
        Ok(Self { offsets, entries: Vec::new(), pivots, columns, steps, tolerance })
    }

    /// Adds the row's entries of L, and gives the multiplications that they took.
    fn eliminate(&mut self, row: &mut Row<W>, now: u32) -> Result<u64> {
        let mut work = 0;
        while let Some(Reverse(step)) = row.earlier.pop() {
            let (at, end) = (self.pivots[step as usize] as usize, self.offsets[step as usize + 1] as usize);
            let (col, pivot) = self.entries[at];
            let multiplier = row.take(col) / pivot;
            if multiplier.l1_norm() <= self.tolerance {
                continue;
            }
            self.entries[at + 1..end]
                .iter()
                .for_each(|&(col, value)| row.add(col, -multiplier * value, &self.steps, now));
            push(&mut self.entries, (col, multiplier))?;
            work += (end - at) as u64;
        }
        Ok(work)
    }

    /// Chooses the pivot among what is left of the row, adds the row of U, and gives that pivot.
    fn close(&mut self, row: &mut Row<W>, now: u32) -> Result<W> {
        let (planned, size) = (self.columns[now as usize], |col: u32| row.values[col as usize].l1_norm());
        let largest = row.later.iter().fold(planned, |best, &col| if size(col) > size(best) { col } else { best });
        let chosen = if size(planned) < PIVOT_THRESHOLD * size(largest) { largest } else { planned };
        self.columns.swap(now as usize, self.steps[chosen as usize] as usize);
        self.steps.swap(planned as usize, chosen as usize);

        let pivot = row.take(chosen);
        self.pivots.push(self.entries.len() as u32);
        push(&mut self.entries, (chosen, pivot))?;
        while let Some(col) = row.later.pop() {
            let value = row.take(col);
            if value.l1_norm() > self.tolerance * pivot.l1_norm() {
                push(&mut self.entries, (col, value))?;
            }
        }
        self.offsets.push(self.entries.len() as u32);
        Ok(pivot)
    }
}
