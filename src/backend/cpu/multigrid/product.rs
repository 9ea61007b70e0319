//! Products of two sparse matrices, a row at a time.

use std::ops::Range;

use num_complex::Complex64;
use parking_lot::Mutex;

use super::rows::{ROW_EFFORT, each_row, entries, numbers, short_row};
use crate::backend::cpu::Reference;
use crate::backend::cpu::threads::share;
use crate::backend::cpu::typed::product;
use crate::backend::cpu::words::{or_index, words};
use crate::base::element::{Field, with_element};
use crate::op::{Census, Contract, NONE, SLOTS_EACH, Unite};

impl Reference for Unite {
    fn run(&self) {
        words!(self => a_offsets, a_columns, b_offsets, b_columns; offsets, columns, misfits);
        let (listed, team) = (or_index(&self.listed), self.team as usize);
        let first_item = if self.listed.is_some() { Census::FirstRow as usize } else { 0 };
        let of_b = |k: u32| if k == NONE { &[] } else { &b_columns[entries(b_offsets, k as usize)] };
        // Adds a row's columns to `found`, in order, and tells whether they fit.
        let gather = |given: &[u32], found: &mut Vec<u32>| {
            let start = found.len();
            for column in given.iter().flat_map(|&k| of_b(k)).filter(|&&column| column != NONE) {
                if let Err(place) = found[start..].binary_search(column) {
                    found.insert(start + place, *column);
                }
                if found.len() - start == team * SLOTS_EACH as usize {
                    return false;
                }
            }
            let spent = |member| given[member..].iter().step_by(team).map(|&k| 1 + of_b(k).len() as u64).sum::<u64>();
            (0..team.min(given.len())).all(|member| spent(member) <= self.fuel)
        };
        let written = Mutex::new((offsets, columns, misfits));
        share(self.count, ROW_EFFORT * self.team, &|items| {
            let mut found = Vec::new();
            let made = Vec::from_iter(items.map(|item| {
                let (row, start) = (listed(first_item + item as usize) as usize, found.len());
                let given = &a_columns[short_row(a_offsets, row, self.longest)];
                (row, given.len() as u32, gather(given, &mut found).then_some(start..found.len()))
            }));
            let (offsets, columns, misfits) = &mut *written.lock();
            for (row, given, made) in made {
                match made {
                    Some(made) if self.fills => columns[entries(offsets, row)].copy_from_slice(&found[made]),
                    Some(made) => offsets[row] = note_fit(misfits, given, made),
                    None if self.fills => {}
                    None => note_misfit(misfits, row),
                }
            }
        });
    }
}

/// Gives the row's length.
fn note_fit(misfits: &mut [u32], given: u32, made: Range<usize>) -> u32 {
    for (tally, len) in [(Census::LongestGiven, given), (Census::LongestMade, made.len() as u32)] {
        misfits[tally as usize] = misfits[tally as usize].max(len);
    }
    made.len() as u32
}

fn note_misfit(misfits: &mut [u32], row: usize) {
    misfits[Census::FirstRow as usize + misfits[Census::Count as usize] as usize] = row as u32;
    misfits[Census::Count as usize] += 1;
}

impl Reference for Contract {
    fn run(&self) {
        with_element!(self.ty, S in Field => contract::<S>(self));
    }
}

fn contract<S: Field>(op: &Contract) {
    words!(op => offsets, a_columns, b_offsets, b_columns, columns);
    numbers!(op => a_values, b_values; out);
    let (a_offsets, offsets) = offsets[..2 * (op.rows as usize + 1)].split_at(op.rows as usize + 1);
    each_row(offsets, out, |row, out| {
        let columns = &columns[entries(offsets, row)];
        let mut sums: Vec<Complex64> = out.iter().map(|sum| sum.widen()).collect();
        let taken = entries(a_offsets, row).skip(op.skipped as usize).take(op.taken as usize);
        for entry in taken.filter(|&entry| a_columns[entry] != NONE) {
            for other in entries(b_offsets, a_columns[entry] as usize) {
                if let Ok(place) = columns.binary_search(&b_columns[other]) {
                    sums[place] += product::<S>(a_values[entry].widen(), b_values[other].widen());
                }
            }
        }
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = S::narrow(sum));
    });
}
