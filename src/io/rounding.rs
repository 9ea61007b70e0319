//! Rounding a file's values to the type asked for, and refusing those that its range would change.

use std::collections::BTreeMap;

use num_complex::Complex64;

use crate::base::element::ElementType;
use crate::base::error::{Error, Result, error};

/// Where to look for the larger value that excuses one which underflows to zero. It does if its own
/// rounding may lose as much.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub enum Beside {
    /// Nothing excuses it, nor a subnormal that has lost more than its last few bits.
    Nothing,
    /// In its row.
    Row,
    /// In its column.
    Column,
    /// Anywhere in the matrix.
    Any,
}

pub(super) type Entry = (u64, u64, Complex64);

pub(super) struct Rounding {
    ty: ElementType,
    beside: Beside,
    /// FP8 would saturate above this, where other types overflow.
    pub ceiling: f64,
    /// The largest value that became zero, in each group that has one.
    lost: BTreeMap<u64, Entry>,
    /// Whether the values are sums of finite ones, so that an infinite one has overflowed.
    pub from_finite: bool,
}

fn magnitude(value: Complex64) -> f64 {
    value.re.abs().max(value.im.abs())
}

impl Rounding {
    pub fn new(ty: ElementType, beside: Beside) -> Self {
        let ceiling = if ty.is_fp8() { ty.largest() } else { f64::INFINITY };
        Self { ty, beside, ceiling, lost: BTreeMap::new(), from_finite: false }
    }

    fn group(&self, (row, col, _): Entry) -> u64 {
        match self.beside {
            Beside::Row => row,
            Beside::Column => col,
            Beside::Nothing | Beside::Any => 0,
        }
    }

    fn refusal(&self, (row, col, value): Entry, what: &str) -> Error {
        let (row, col, size) = (row + 1, col + 1, magnitude(value));
        error!(Parse, "the value in row {row}, column {col}, of size {size:e}, is too {what} for {}", self.ty)
    }

    pub fn round(&mut self, entry @ (_, _, value): Entry) -> Result<Complex64> {
        let (rounded, size) = (self.ty.round(value), magnitude(value));
        if size > self.ceiling || (!rounded.is_finite() && (self.from_finite || value.is_finite())) {
            return Err(self.refusal(entry, "large"));
        }
        if self.beside == Beside::Nothing && magnitude(rounded - value) > 8.0 * self.ty.epsilon() * size {
            return Err(self.refusal(entry, "small"));
        }
        if rounded == Complex64::ZERO && size > 0.0 {
            let worst = self.lost.entry(self.group(entry)).or_insert(entry);
            if size > magnitude(worst.2) {
                *worst = entry;
            }
        }
        Ok(rounded)
    }

    /// Refuses a value that became zero, unless one of the `kept` excuses it.
    pub fn finish(mut self, mut kept: impl Iterator<Item = Entry>) -> Result<()> {
        let halvings = std::iter::successors(Some(1.0), |half| Some(half / 2.0));
        let spacing = halvings.take_while(|&step: &f64| self.ty.round((1.0 + step).into()).re > 1.0).last();
        let roundoff = spacing.unwrap_or(1.0) / 2.0;
        while let Some(entry) = kept.next().filter(|_| !self.lost.is_empty()) {
            let group = self.group(entry);
            if self.lost.get(&group).is_some_and(|lost| magnitude(lost.2) <= roundoff * magnitude(entry.2)) {
                self.lost.remove(&group);
            }
        }
        self.lost.first_key_value().map_or(Ok(()), |(_, &lost)| Err(self.refusal(lost, "small")))
    }
}
