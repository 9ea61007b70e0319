//! The host's part of a threshold factorisation: it matches, scales, orders and eliminates, and then rounds the factors.

use std::sync::Arc;

use num_complex::Complex64;

use super::matching::{Assignment, Scaling};
use super::ordering::by_least_degree;
use super::support::{filled, not_finite};
use super::threshold::{Lu, Problem, Wide};
use crate::base::element::{ElementType, Field};
use crate::base::error::Result;
use crate::base::exponent::shifted;
use crate::sparse::matrix::fallible::{collect, with_capacity};
use crate::sparse::matrix::pattern::{MAX_LEN, Pattern};

#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub drop_tolerance: f64,
    pub fill_limit: f64,
    pub matches: bool,
}

pub(super) type Matrix<S> = (Arc<Pattern>, Vec<S>);

/// `G A ≈ L U`, where the rows and columns of `L U` are in `order`.
pub(super) struct HostFactors<S> {
    /// G, which has one power of two in each row and column.
    pub gather: Matrix<S>,
    /// L below the diagonal, and U on and above it.
    pub both: Matrix<S>,
    pub order: Vec<u32>,
    pub drop_tolerance: f64,
}

impl<S: Field> HostFactors<S> {
    pub fn new(pattern: &Pattern, values: &[S], recipe: Recipe) -> Result<Self> {
        if let Some(((row, _), _)) = pattern.entries().zip(values).find(|(_, value)| !value.widen().is_finite()) {
            return Err(not_finite(row));
        }
        let work = if S::TYPE.is_complex() { Self::working_in::<Complex64> } else { Self::working_in::<f64> };
        work(pattern, values, recipe)
    }

    fn working_in<W: Wide>(pattern: &Pattern, given: &[S], recipe: Recipe) -> Result<Self> {
        let (n, assignment) = (pattern.nrows(), Assignment::new(pattern, given)?);
        let (row_of, scaling) =
            if recipe.matches { assignment.solve()? } else { (collect(0..n as u32)?, assignment.scaling()?) };
        let columns = by_least_degree(pattern, &row_of)?;
        let rows = collect(columns.iter().map(|&col| row_of[col as usize]))?;
        let mut values = with_capacity(given.len())?;
        values.extend(pattern.entries().zip(given).map(|((row, col), value)| {
            shifted::<W>(*value, scaling.rows[row as usize] + scaling.columns[col as usize])
        }));
        let most = ((recipe.fill_limit * pattern.nnz() as f64) as u64).clamp(n, MAX_LEN);
        let lu =
            Problem { pattern, values: &values, rows: &rows, columns: &columns }.factor(recipe.drop_tolerance, most)?;
        Self::rounded(lu, &rows, &scaling)
    }

    /// G takes as much of each row's scale as the type can hold. The factors take the rest, and the columns' scales.
    fn rounded<W: Wide>(mut lu: Lu<W>, rows: &[u32], scaling: &Scaling) -> Result<Self> {
        let top = if S::TYPE.real() == ElementType::F64 { f64::MAX_EXP } else { f32::MAX_EXP } - 2;
        let in_gather = |step: usize| scaling.rows[rows[step] as usize].clamp(-top, top);
        let rest = |step: usize| in_gather(step) - scaling.rows[rows[step] as usize];
        let (n, len) = (rows.len(), lu.entries.len());
        let (mut columns, mut values) = (with_capacity(len)?, with_capacity(len)?);
        let (mut sources, mut scales) = (filled(n, 0)?, filled(n, S::ZERO)?);
        for (step, &own) in lu.columns.iter().enumerate() {
            let entries = &mut lu.entries[lu.offsets[step] as usize..lu.offsets[step + 1] as usize];
            entries.sort_unstable_by_key(|entry| lu.steps[entry.0 as usize]);
            for &(col, value) in &*entries {
                let place = lu.steps[col as usize] as usize;
                let undone = if place < step { rest(place) } else { scaling.columns[col as usize] };
                let value = shifted::<S>(value, rest(step) - undone);
                if !value.widen().is_finite() || (place == step && value == S::ZERO) {
                    return Err(not_finite(rows[step]));
                }
                columns.push(place as u32);
                values.push(value);
            }
            (sources[own as usize], scales[own as usize]) = (rows[step], S::narrow(libm::ldexp(1.0, in_gather(step))));
        }
        let square = |offsets, columns| Arc::new(Pattern { ncols: n as u64, offsets, columns });
        Ok(Self {
            gather: (square(collect(0..n as u32 + 1)?, sources), scales),
            both: (square(lu.offsets, columns), values),
            order: lu.columns,
            drop_tolerance: lu.tolerance,
        })
    }
}
