//! Checking and cutting patterns, on the host.

use super::words::{rewrite, words};
use super::{Reference, cast, shared};
use crate::op::{
    Cut, Finding, INSIDE, Inspect, LONG_ROW, MIRRORED, NONE, Rebase, SEGMENT, Splice, Split, Survey, TILE_STRIDE,
};

impl Reference for Rebase {
    fn run(&self) {
        words!(self => ; out, findings);
        let given = shared(&self.given.memory);
        for (word, at) in out[self.first as usize..].iter_mut().zip(self.given.shape.positions()) {
            let index =
                if self.given.ty.size() == 8 { given[at as usize] } else { cast::<u32>(&given)[at as usize].into() };
            let valid = index.checked_sub(self.base).filter(|&rebased| rebased < self.limit && index < MIRRORED.into());
            *word = valid.unwrap_or(0) as u32;
            if valid.is_none() {
                findings[Finding::Untidy as usize] = 0;
            }
        }
    }
}

impl Reference for Inspect {
    fn run(&self) {
        words!(self => offsets, columns; findings);
        let offsets = &offsets[..=self.rows as usize];
        let mut rows = offsets.windows(2).map(|row| columns.get(row[0] as usize..row[1] as usize));
        if rows.clone().flatten().any(|row| row.len() as u64 > LONG_ROW) {
            findings[Finding::LongRow as usize] = 0;
        }
        let has_all = offsets[0] == 0 && u64::from(offsets[self.rows as usize]) == self.entries;
        if !(has_all && rows.all(|row| row.is_some_and(|row| row.is_sorted_by(|a, b| a < b)))) {
            findings[Finding::Untidy as usize] = 0;
        }
    }
}

impl Reference for Cut {
    fn run(&self) {
        words!(self => ; offsets);
        let ((offsets, corners), mut row) = (offsets.split_at_mut(self.rows as usize + 1), 0);
        let corners = corners.as_chunks_mut().0;
        for (steps, corner) in (0..).step_by(TILE_STRIDE as usize).zip(&mut corners[..self.tiles as usize]) {
            while row + offsets[row as usize + 1] < steps {
                row += 1;
            }
            let [first, end] = [offsets[row as usize], offsets[row as usize + 1]];
            let is_inside = u64::from(end - first) > LONG_ROW && steps - row > first;
            *corner = if is_inside { [row + INSIDE, steps - row] } else { [row, first] };
        }
        corners[self.tiles as usize] = [self.rows as u32, self.entries as u32];
    }
}

impl Reference for Split {
    fn run(&self) {
        words!(self => offsets, columns; table, diagonal, missing);
        let n = self.n as usize;
        for row in 0..n {
            let (first, all) = (offsets[row], &columns[offsets[row] as usize..offsets[row + 1] as usize]);
            let lower = all.partition_point(|&column| (column as usize) < row) as u32;
            let has_diagonal = all.get(lower as usize) == Some(&(row as u32));
            let after = lower + u32::from(has_diagonal);
            let (rank, start, len) =
                if self.upper { (n - 1 - row, after, all.len() as u32 - after) } else { (row, 0, lower) };
            table[rank] = len.saturating_sub(2) / (SEGMENT as u32 - 1) + 1;
            table[n + 1 + rank] = ((len + 1) / 3).max(1);
            table[2 * (n + 1 + row)..][..2].copy_from_slice(&[first + start, len + u32::from(has_diagonal) * MIRRORED]);
            diagonal[row] = if has_diagonal { first + lower } else { NONE };
            missing[0] = missing[0].min(if has_diagonal { NONE } else { row as u32 });
        }
    }
}

impl Reference for Splice {
    fn run(&self) {
        words!(self => own, own_columns, turned, turned_columns, turned_sources; offsets, columns, sources);
        let n = self.n as usize;
        let entries = |table: &[u32], row: usize, with_diagonal: bool| {
            let [first, marked] = [0, 1].map(|i| table[2 * (n + 1 + row) + i] as usize);
            first..first + marked % MIRRORED as usize + usize::from(with_diagonal && marked >= MIRRORED as usize)
        };
        let both = |row| (entries(own, row, self.with_diagonal), entries(turned, row, false));
        if !self.fills {
            return rewrite(&mut offsets[..n], |row, _| (both(row).0.len() + both(row).1.len()) as u32);
        }
        let all = (0..n).map(both).flat_map(|(left, right)| {
            let mirrored = right.map(|entry| (turned_columns[entry], turned_sources[entry] + MIRRORED));
            left.map(|entry| (own_columns[entry], entry as u32)).chain(mirrored)
        });
        all.enumerate().for_each(|(i, entry)| (columns[i], sources[i]) = entry);
    }
}

impl Reference for Survey {
    fn run(&self) {
        words!(self => offsets, columns, diagonal, entry_rows, levels; demands);
        for entry in (0..self.entries as usize).filter(|&entry| columns[entry] < entry_rows[entry]) {
            let (row, k) = (entry_rows[entry] as usize, columns[entry] as usize);
            let (own, other) = (offsets[row + 1] - entry as u32 - 1, offsets[k + 1] - diagonal[k] - 1);
            let found = [diagonal[row] - offsets[row], own.min(other), own.max(other)];
            demands[3 * levels[row] as usize..].iter_mut().zip(found).for_each(|(most, own)| *most = own.max(*most));
        }
    }
}
