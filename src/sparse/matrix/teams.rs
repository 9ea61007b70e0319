//! How many invocations, a *team*, sum each row of a product.

use super::fallible::push;
use super::pattern::Pattern;
use crate::base::error::{Result, error};
use crate::op::{GROUP, MAX_TRIPS, Operand};
use crate::runtime::queue::Queue;

/// The entries of an average row that one invocation should take.
const ENTRIES_EACH: u64 = 4;
const LARGEST_TEAM: u64 = 64;

/// A row that would take its team more trips than this is *long*, and gets a whole workgroup.
const MOST_TRIPS: u64 = 32;

/// The teams for one pattern.
#[derive(Clone)]
pub(crate) struct Teams {
    usual: u64,
    long_rows: Option<Operand>,
    longest_row: u64,
}

/// The rows that one op sums, as [`Spmm`](crate::op::Spmm) and [`Residual`](crate::op::Residual) take them.
pub(super) struct Share {
    /// Without a list, it is every row of at most `longest` entries.
    pub list: Option<Operand>,
    pub longest: u64,
    pub team: u64,
}

impl Teams {
    pub fn new(queue: &Queue, pattern: &Pattern) -> Result<Self> {
        let count = pattern.nrows();
        let usual = (pattern.nnz() / count.max(1)).div_ceil(ENTRIES_EACH).next_power_of_two().min(LARGEST_TEAM);
        let is_long = |&row: &u32| pattern.row(row as usize).len() as u64 > usual * MOST_TRIPS;
        let mut long_rows = Vec::new();
        (0..count as u32).filter(is_long).try_for_each(|row| push(&mut long_rows, row))?;
        let long_rows = (!long_rows.is_empty()).then(|| queue.upload_words(&long_rows)).transpose()?;
        Ok(Self { usual, long_rows, longest_row: pattern.longest_row() })
    }

    /// The long rows, if there are any, and then the others, for `side_by_side` neighbouring columns.
    pub(super) fn shares(&self, queue: &Queue, side_by_side: u64) -> Result<impl Iterator<Item = Share>> {
        let (longest, limit) = (self.longest_row, GROUP * MAX_TRIPS);
        if longest > limit && queue.backend().capabilities().short_rows {
            return Err(error!(Unsupported, "a row has {longest} entries, but this device's limit is {limit}"));
        }
        let long = self.long_rows.clone().map(|list| Share { list: Some(list), longest, team: GROUP });
        // Neighbouring columns keep a subgroup's loads together as well as a team does, with no sums to join.
        let team = self.usual.div_ceil(side_by_side).next_power_of_two();
        Ok(long.into_iter().chain([Share { list: None, longest: longest.min(self.usual * MOST_TRIPS), team }]))
    }
}
