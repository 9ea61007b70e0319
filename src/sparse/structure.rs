//! A pattern on one device, with all that has been worked out about it. Equal patterns share one.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

use super::analysis::Analysis;
use super::elimination::Elimination;
use super::fallible::push;
use super::pattern::Pattern;
use super::schedule::Form;
use crate::base::error::{Result, require};
use crate::base::memo::Memo;
use crate::op::{Operand, Rows};
use crate::operand::buffer::DeviceId;
use crate::runtime::queue::Queue;

/// In a product, the entries of an average row that one invocation should take.
const ENTRIES_EACH: u64 = 4;
const LARGEST_TEAM: u64 = 64;

/// A row that would take its team more trips than this gets a whole workgroup.
const MOST_TRIPS: u64 = 32;

pub(super) struct Structure {
    pub device: DeviceId,
    pub pattern: Arc<Pattern>,
    pub rows: Rows,
    /// The invocations that multiply by one row.
    pub team: u64,
    /// The rows with more than [`Self::usual_limit`] entries.
    pub long_rows: Option<Operand>,
    pub longest_row: u64,
    analyses: Memo<Form, Arc<Analysis>>,
    elimination: Memo<(), Arc<Elimination>>,
}

type Key = (DeviceId, [u64; 4]);

static LIVE: LazyLock<Mutex<HashMap<Key, Weak<Structure>>>> = LazyLock::new(Mutex::default);

impl Structure {
    pub fn of(queue: &Queue, pattern: &Arc<Pattern>) -> Result<Arc<Self>> {
        let key = (queue.id, pattern.fingerprint());
        let known = LIVE.lock().get(&key).and_then(Weak::upgrade);
        if let Some(known) = known.filter(|known| known.pattern == *pattern) {
            return Ok(known);
        }
        let (count, entries) = (pattern.nrows(), pattern.nnz());
        let team = (entries / count.max(1)).div_ceil(ENTRIES_EACH).next_power_of_two().min(LARGEST_TEAM);
        let is_long = |&row: &u32| pattern.row(row as usize).len() as u64 > team * MOST_TRIPS;
        let mut long_rows = Vec::new();
        (0..count as u32).filter(is_long).try_for_each(|row| push(&mut long_rows, row))?;
        let (offsets, columns) = (queue.upload_raw(&pattern.offsets)?, queue.upload_raw(&pattern.columns)?);
        let structure = Arc::new(Self {
            device: queue.id,
            pattern: Arc::clone(pattern),
            rows: Rows { count, entries, offsets, columns },
            team,
            long_rows: (!long_rows.is_empty()).then(|| queue.upload_words(&long_rows)).transpose()?,
            longest_row: pattern.longest_row(),
            analyses: Memo::default(),
            elimination: Memo::default(),
        });
        LIVE.lock().insert(key, Arc::downgrade(&structure));
        Ok(structure)
    }

    pub fn usual_limit(&self) -> u64 {
        self.team * MOST_TRIPS
    }

    /// Refuses a matrix that is not square, or is on another device.
    pub fn check_square(&self, queue: &Queue) -> Result<()> {
        let (nrows, ncols) = (self.pattern.nrows(), self.pattern.ncols);
        require!(nrows == ncols, "the matrix is {nrows}x{ncols} but must be square");
        queue.check_owner("the matrix", self.device)
    }

    /// Refuses a matrix that cannot take the place of one with the pattern `old`.
    pub fn check_same(&self, queue: &Queue, old: &Arc<Pattern>) -> Result<()> {
        queue.check_owner("the matrix", self.device)?;
        let describe =
            |pattern: &Pattern| format!("{}x{} with {} entries", pattern.nrows(), pattern.ncols, pattern.nnz());
        let new = &self.pattern;
        require!(
            new == old,
            "the matrix ({}) has another pattern than the one that was analysed ({})",
            describe(new),
            describe(old)
        );
        Ok(())
    }

    pub fn analysis(&self, queue: &Queue, form: Form) -> Result<Arc<Analysis>> {
        self.analyses.get_or_make(form, || self.fresh_analysis(queue, form))
    }

    pub fn fresh_analysis(&self, queue: &Queue, form: Form) -> Result<Arc<Analysis>> {
        Analysis::new(queue, &self.pattern, &self.rows, form).map(Arc::new)
    }

    pub fn elimination(&self, queue: &Queue) -> Result<Arc<Elimination>> {
        self.elimination.get_or_make((), || Elimination::new(queue, &self.pattern).map(Arc::new))
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        let (mut live, key) = (LIVE.lock(), (self.device, self.pattern.fingerprint()));
        // Another pattern with this fingerprint may have taken the place.
        if live.get(&key).is_some_and(|entry| entry.strong_count() == 0) {
            live.remove(&key);
        }
    }
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.pattern.nrows(), self.pattern.ncols)
    }
}
