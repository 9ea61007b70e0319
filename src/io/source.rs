//! What every format is read into: a header, and the entries that follow it.

use num_complex::Complex64;

use crate::base::element::ElementType;
use crate::base::error::{Result, check_room, error};

const MAX_ENTRIES: u64 = i32::MAX as u64;

/// After this many entries a header is believed, and the room for all that it promises is asked for.
const CREDIBLE: u64 = 1 << 16;

/// Takes an entry's row and column, counted from 0, and its value.
pub(super) type Visit<'a> = &'a mut dyn FnMut(u64, u64, Complex64) -> Result<()>;

/// Passes on every entry. It is told the type that they are for, so that it can give the line of one too large.
type Entries<'a> = Box<dyn FnOnce(ElementType, Visit) -> Result<()> + 'a>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Every position once, column by column.
    Columns,
    /// As `Columns`, but in any order, and a zero may be left out.
    Scattered,
    /// The entries of a sparse matrix, in any order. They may repeat, and a zero is part of the pattern.
    Listed,
    /// Every position once, row by row.
    #[cfg(feature = "cli")]
    Rows,
}

/// A file whose header has been read.
pub(super) struct Source<'a> {
    pub shape: (u64, u64),
    pub order: Order,
    /// The most entries that will come, mirrored ones included.
    pub count: u64,
    /// The compute type that the file's own numbers call for.
    pub ty: ElementType,
    pub entries: Entries<'a>,
}

/// What was found in reading a whole file.
pub(super) struct Tally {
    pub entries: u64,
    pub all_finite: bool,
}

/// The number of entries that a header promises, if it is within the limit.
pub(super) fn promised(count: u128) -> Result<u64> {
    let within = u64::try_from(count).ok().filter(|&count| count <= MAX_ENTRIES);
    within.ok_or_else(|| error!(Unsupported, "the header promises {count} entries, but the limit is {MAX_ENTRIES}"))
}

impl Source<'_> {
    /// Passes on every entry. Each takes the caller `bytes_each` of memory.
    pub fn read(self, ty: ElementType, bytes_each: u64, visit: Visit) -> Result<Tally> {
        if self.ty.is_complex() && !ty.is_complex() {
            return Err(error!(Parse, "the file holds complex values, which {ty} cannot represent"));
        }
        let (count, mut tally) = (self.count, Tally { entries: 0, all_finite: true });
        (self.entries)(ty, &mut |row, col, value| {
            if tally.entries == CREDIBLE {
                check_room(count * bytes_each)
                    .map_err(|e| e.within(format_args!("the header promises up to {count} entries")))?;
            }
            tally.entries += 1;
            tally.all_finite &= value.is_finite();
            visit(row, col, value)
        })?;
        Ok(tally)
    }
}

/// Refuses a header whose `cost`, in elements of memory, is out of all proportion to the file's entries.
pub(super) fn check_claim((nrows, ncols): (u64, u64), cost: u64, entries: u64, [free, each]: [u64; 2]) -> Result<()> {
    let allowed = free.saturating_add(entries.saturating_mul(each));
    if cost > allowed {
        return Err(error!(
            Unsupported,
            "the header claims a {nrows}x{ncols} matrix, which takes {cost} elements of memory, but the limit for a \
             file of {entries} entries is {allowed}"
        ));
    }
    Ok(())
}
