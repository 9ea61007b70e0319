//! The pattern of a product of two sparse matrices.
//!
//! A team gathers a row's columns in a sorted table in shared memory. A member lowers a slot to its column with an
//! atomic minimum, and carries the greater of the two on to the next slot. Slots only ever fall, so the table ends the
//! same in whatever order the members run.

use super::words::{OnWords, kernel, on_words};
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::{Cost, Grid, LINE_BYTES};
use crate::op::description::{Description, constants};
use crate::op::memory::WORD;

/// The slots for each member of a team. The last of a table stays empty, unless the row does not fit.
pub(crate) const SLOTS_EACH: u64 = 8;

/// The words before the rows in a list of those that did not fit.
#[derive(Clone, Copy)]
pub(crate) enum Census {
    Count,
    /// The most entries in a row of the first factor, and of the product.
    LongestGiven,
    LongestMade,
    FirstRow,
}

on_words! {
    /// Writes the length of each row that fits, and lists the others, in no fixed order. Once the lengths have become
    /// offsets, it `fills` in the columns of the same rows. A column that is [`NONE`](crate::op::NONE) is no entry.
    struct Unite {
        a_offsets: Read,
        a_columns: Read,
        b_offsets: Read,
        b_columns: Read,
        /// An earlier launch's `misfits`. All rows are taken, if absent.
        listed: Optional,
        offsets: Write,
        columns: Write,
        misfits: Atomic,
        count: Size,
        /// A row of A with more entries counts as empty.
        longest: Size,
        /// A power of two. Member m takes every `team`th entry of A's row, from the mth on.
        team: Size,
        /// A row does not fit if a member meets more entries of A and B than this.
        fuel: Size,
        fills: Flag,
    }
}

impl OnWords for Unite {
    fn kernel() -> Description {
        let tallies = constants![
            COUNT = Census::Count,
            LONGEST_GIVEN = Census::LongestGiven,
            LONGEST_MADE = Census::LongestMade,
            FIRST_ROW = Census::FirstRow
        ];
        kernel("unite").naming(constants![SLOTS_EACH]).naming(tallies).sharing(GROUP * SLOTS_EACH * WORD)
    }

    fn launch(&self) -> Grid {
        let cost = Cost { usual: GROUP * 4 * LINE_BYTES, worst: GROUP * self.fuel * WORD };
        Grid { groups: self.count.div_ceil(GROUP / self.team), cost }
    }
}

#[cfg(test)]
impl Audit for Unite {
    const LOOPS: &[(&str, usize)] = &[("unite", 5)];

    fn trips(&self, _: ReadWords) -> u64 {
        // Each column is searched for. A member finds its share of the new ones, and carries each to the table's end.
        let slots = self.team * SLOTS_EACH;
        self.fuel * u64::from(slots.ilog2() + 3) + SLOTS_EACH * (slots + 2)
    }

    fn work(&self) -> Work {
        Work::Bytes((self.count * self.team * SLOTS_EACH * 8) as f64)
    }
}
