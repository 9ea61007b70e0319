//! A column for each row, such that the product of the chosen entries is as large as it can be.
//!
//! That is an assignment problem on the entries' logarithms, solved here by shortest augmenting paths. Its dual
//! variables scale the matrix so that the chosen entries are 1 and none is larger. The logarithms are integers, so
//! every comparison is exact, and a power of two on the matrix changes nothing but the rows' exponents.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use num_complex::Complex64;

use super::support::{fault, filled};
use crate::base::element::Field;
use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result};
use crate::base::exponent::{exponent, is_something, shifted};
use crate::op::NONE;
use crate::sparse::matrix::fallible::{collect, exhausted, push};
use crate::sparse::matrix::pattern::Pattern;

/// The bits of a logarithm after its point.
const FRACTION: u32 = 16;

/// The cost of a stored zero, and the distance of a column that has not been reached.
const NEVER: i64 = i64::MAX;

/// The searches may look at this many entries, and this many more for each of the matrix's.
const VISITS: (u64, u64) = (1 << 26, 256);

/// Along a chain of entries, as in strong convection, the dual variables can grow with the chain's length. Once they
/// have moved by this many bits, what is small in the scaled matrix says little about the given one.
const MOST_DRIFT: i64 = 40;

/// Row i times `2^rows[i]` and column j times `2^columns[j]` have no entry above 2.
pub(super) struct Scaling {
    pub rows: Vec<i32>,
    pub columns: Vec<i32>,
}

/// Of the magnitude of a finite value, unless that is zero.
fn logarithm(value: Complex64) -> Option<i64> {
    let exponent = Some(exponent(value)).filter(|&it| is_something(it))?;
    let rest = libm::log2(shifted::<Complex64>(value, -exponent).norm_sqr()) / 2.0;
    Some((i64::from(exponent) << FRACTION) + (rest * f64::from(1 << FRACTION)).round() as i64)
}

/// No entry's cost is below the sum of its row's and its column's dual variables, and a chosen entry's equals it.
pub(super) struct Assignment<'a> {
    pattern: &'a Pattern,
    /// Minus the logarithm of each entry.
    costs: Vec<i64>,
    row_duals: Vec<i64>,
    column_duals: Vec<i64>,
    column_of: Vec<u32>,
    row_of: Vec<u32>,
}

/// Dijkstra's search from a row that has no column yet.
struct Search {
    distances: Vec<i64>,
    /// The row that each column was reached from.
    parents: Vec<u32>,
    reached: Vec<u32>,
    /// A distance, a time and a column. The time makes the search breadth-first among equal distances.
    frontier: BinaryHeap<Reverse<(i64, u32, u32)>>,
    visits: u64,
}

impl<'a> Assignment<'a> {
    /// With nothing chosen, and dual variables that make the largest entry of each row and column 1.
    pub fn new<S: Field>(pattern: &'a Pattern, values: &[S]) -> Result<Self> {
        let n = pattern.nrows() as usize;
        let costs = collect(values.iter().map(|value| logarithm(value.widen()).map_or(NEVER, |it| -it)))?;
        let or_zero = |least: i64| if least == NEVER { 0 } else { least };
        let row_duals =
            collect((0..n).map(|row| or_zero(costs[pattern.row(row)].iter().fold(NEVER, |x, &y| x.min(y)))))?;
        let mut column_duals = filled(n, NEVER)?;
        for ((row, col), cost) in pattern.entries().zip(&costs).filter(|(_, cost)| **cost != NEVER) {
            column_duals[col as usize] = column_duals[col as usize].min(cost - row_duals[row as usize]);
        }
        column_duals.iter_mut().for_each(|dual| *dual = or_zero(*dual));
        Ok(Self { pattern, costs, row_duals, column_duals, column_of: filled(n, NONE)?, row_of: filled(n, NONE)? })
    }

    pub fn scaling(&self) -> Result<Scaling> {
        let nearest =
            |duals: &[i64]| collect(duals.iter().map(|dual| ((dual + (1 << FRACTION) / 2) >> FRACTION) as i32));
        Ok(Scaling { rows: nearest(&self.row_duals)?, columns: nearest(&self.column_duals)? })
    }

    /// The columns of a row's nonzero entries, each with what choosing it would lose.
    fn choices(&self, row: usize) -> impl Iterator<Item = (usize, i64)> {
        self.pattern.row(row).filter(|&entry| self.costs[entry] != NEVER).map(move |entry| {
            let col = self.pattern.columns[entry] as usize;
            (col, self.costs[entry] - self.row_duals[row] - self.column_duals[col])
        })
    }

    /// The row that each column goes to, and the scaling.
    pub fn solve(self) -> Result<(Vec<u32>, Scaling)> {
        let limit = VISITS.0 + VISITS.1 * self.pattern.nnz();
        self.solve_within(limit)
    }

    fn solve_within(mut self, limit: u64) -> Result<(Vec<u32>, Scaling)> {
        let (n, first) = (self.row_of.len(), self.scaling()?);
        // The diagonal goes first, so that a tie keeps a symmetric pattern.
        for only_diagonal in [true, false] {
            for row in 0..n {
                let is_open = |col: usize| self.row_of[col] == NONE && (col == row || !only_diagonal);
                let found = self.choices(row).find(|&(col, loss)| loss == 0 && is_open(col));
                if let (Some((col, _)), NONE) = (found, self.column_of[row]) {
                    (self.column_of[row], self.row_of[col]) = (col as u32, row as u32);
                }
            }
        }
        let (distances, parents) = (filled(n, NEVER)?, filled(n, NONE)?);
        let mut search = Search { distances, parents, reached: Vec::new(), frontier: BinaryHeap::new(), visits: 0 };
        for row in 0..n {
            if self.column_of[row] == NONE {
                let end = self.nearest_free(row, &mut search)?.ok_or_else(|| singular(row, search.reached.len()))?;
                self.augment(row, end, &mut search);
            }
            if search.visits > limit {
                let error =
                    Error::at_pivot(ErrorKind::Unsupported, Pivot { row: row as u64, fault: PivotFault::Unmatched });
                return Err(error.saying(format!("the matching passes its limit of {limit} steps; factor without it")));
            }
        }
        let last = self.scaling()?;
        let drift = first.columns.iter().zip(&last.columns).map(|(&x, &y)| i64::from(x) - i64::from(y)).max();
        Ok((self.row_of, if drift > Some(MOST_DRIFT) { first } else { last }))
    }

    /// The free column that `start` reaches at the least loss, where each row on the way moves on to the next column.
    fn nearest_free(&self, start: usize, search: &mut Search) -> Result<Option<usize>> {
        let (mut row, mut distance, mut time) = (start, 0, 0);
        let (mut end, mut bound) = (None, NEVER);
        loop {
            search.visits += self.pattern.row(row).len() as u64;
            for (col, loss) in self.choices(row) {
                let further = distance + loss;
                if further >= bound.min(search.distances[col]) {
                    continue;
                }
                if search.distances[col] == NEVER {
                    push(&mut search.reached, col as u32)?;
                }
                (search.distances[col], search.parents[col], time) = (further, row as u32, time + 1);
                if self.row_of[col] == NONE {
                    (end, bound) = (Some(col), further);
                } else {
                    search.frontier.try_reserve(1).map_err(exhausted)?;
                    search.frontier.push(Reverse((further, time, col as u32)));
                }
            }
            let mut nearest = std::iter::from_fn(|| search.frontier.pop()).map(|it| it.0).take_while(|it| it.0 < bound);
            match nearest.find(|&(distance, _, col)| distance == search.distances[col as usize]) {
                Some((next, _, col)) => (row, distance) = (self.row_of[col as usize] as usize, next),
                None => return Ok(end),
            }
        }
    }

    /// Takes the path that was found, and leaves the search ready for the next.
    fn augment(&mut self, start: usize, end: usize, search: &mut Search) {
        let length = search.distances[end];
        self.row_duals[start] += length;
        for col in search.reached.drain(..).map(|col| col as usize) {
            let gain = length - std::mem::replace(&mut search.distances[col], NEVER);
            if gain > 0 {
                self.column_duals[col] -= gain;
                self.row_duals[self.row_of[col] as usize] += gain;
            }
        }
        search.frontier.clear();
        let mut col = end as u32;
        while col != NONE {
            let row = search.parents[col as usize];
            self.row_of[col as usize] = row;
            col = std::mem::replace(&mut self.column_of[row as usize], col);
        }
    }
}

/// For a row whose search reached `columns` columns, all of them taken.
fn singular(row: usize, columns: usize) -> Error {
    let what = match columns {
        0 => "has no nonzero entry".into(),
        _ => format!("is one of {} rows whose nonzero entries all lie in {columns} of the columns", columns + 1),
    };
    fault(ErrorKind::ZeroPivot, row as u32, PivotFault::Missing, &what, "the matrix is structurally singular")
}

#[test]
fn a_matching_that_passes_its_limit_names_the_row() -> Result<()> {
    // The first row takes the only column that the second has, so the second must search.
    let pattern = Pattern { ncols: 2, offsets: vec![0, 2, 3], columns: vec![0, 1, 0] };
    let within = |limit| Assignment::new(&pattern, &[1.0f64; 3])?.solve_within(limit).map(|it| it.0);
    assert_eq!(within(3)?, [1, 0]);
    let (error, pivot) = (within(2).unwrap_err(), Pivot { row: 1, fault: PivotFault::Unmatched });
    assert_eq!((error.kind(), error.pivot()), (ErrorKind::Unsupported, Some(pivot)));
    Ok(())
}
