//! Strong links, and the aggregates that they make.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::rows::{each_row, short_row};
use crate::backend::cpu::Reference;
use crate::backend::cpu::words::{or_index, rewrite, words};
use crate::op::{Aggregate, COUPLED, Expand, Gathering, NONE, ROOT, Select, key};

impl Reference for Expand {
    fn run(&self) {
        words!(self => ; out);
        let (table, spare) = (or_index(&self.table), self.has_spare.then_some(self.spare as u32));
        rewrite(&mut out[..self.count as usize], |i, _| {
            let word = Some(table(i / self.repeat as usize)).filter(|&word| word != NONE).or(spare);
            word.map_or(NONE, |word| word * self.times as u32 + (i % self.cycle as usize) as u32)
        });
    }
}

impl Reference for Select {
    fn run(&self) {
        words!(self => offsets, columns, weights; kept, keys);
        let strength = |entry: usize| (f32::from_bits(weights[entry]) / self.block as f32).sqrt();
        let row = |row| short_row(offsets, row, self.longest);
        let greatest_and_threshold = |i: usize| {
            let others = row(i).filter(|&entry| columns[entry] != i as u32).map(strength);
            let (sum, greatest) = others.fold((0.0, 0f32), |(sum, greatest), own| (sum + own, greatest.max(own)));
            let given = f32::from_bits(self.threshold as u32);
            (greatest, if sum > COUPLED { given.min(0.5 * greatest) } else { given })
        };
        each_row(&offsets[..=self.rows as usize], kept, |i, kept| {
            let (_, threshold) = greatest_and_threshold(i);
            let is_kept = |entry| columns[entry] == i as u32 || strength(entry) >= threshold;
            row(i).zip(kept).filter(|(entry, _)| is_kept(*entry)).for_each(|(entry, kept)| *kept = columns[entry]);
        });
        rewrite(&mut keys[..self.rows as usize], |i, _| {
            let (greatest, threshold) = greatest_and_threshold(i);
            if greatest >= threshold { key(i as u32) } else { 0 }
        });
    }
}

impl Reference for Aggregate {
    fn run(&self) {
        words!(self => offsets, links, weights, old; out, unsettled);
        let is_unsettled = AtomicBool::new(false);
        let linked = |node| short_row(offsets, node, self.longest).filter(|&entry| links[entry] != NONE);
        let at_end = |entry: usize| old[links[entry] as usize];
        let greatest_near = |node| linked(node).map(at_end).fold(old[node], u32::max);
        rewrite(&mut out[..self.rows as usize], |node, own| match self.step {
            Gathering::Spread => greatest_near(node),
            Gathering::Decide if own == 0 || own == ROOT => own,
            Gathering::Decide => match greatest_near(node) {
                ROOT => 0,
                greatest if greatest == own => ROOT,
                _ => {
                    is_unsettled.store(true, Relaxed);
                    own
                }
            },
            Gathering::Mark => (old[node] == ROOT).into(),
            Gathering::Number if old[node] == ROOT => own,
            Gathering::Number => NONE,
            Gathering::Join if old[node] != NONE => old[node],
            Gathering::Join => {
                let taken = linked(node).filter(|&entry| at_end(entry) != NONE && weights[entry] > 0);
                taken.rev().max_by_key(|&entry| weights[entry]).map_or(NONE, at_end)
            }
        });
        if is_unsettled.into_inner() {
            unsettled[0] = unsettled[0].max(self.round as u32);
        }
    }
}
