//! Analysing a triangle on the host, segment after segment.

use std::ops::Range;

use super::words::words;
use super::{Reference, cast, shared};
use crate::op::{
    Control, FAN_IN, GROUP, LAST_COLOUR, Link, MIRRORED, NEAR_ENTRIES, NONE, ONE, Route, Rule, SAMPLED, SEGMENT, Sweep,
    Tally,
};

const FULL: usize = SEGMENT as usize;

/// A triangle with the table that [`Split`](crate::op::Split) describes.
struct Table<'a> {
    words: &'a [u32],
    columns: &'a [u32],
    n: usize,
    upper: bool,
}

/// The rank and the segment that a term needs, and its entry or [`ONE`].
type Term = (usize, usize, u32);

impl Table<'_> {
    /// Also the row of a rank.
    fn rank_of(&self, row: usize) -> usize {
        if self.upper { self.n - 1 - row } else { row }
    }

    fn segments(&self, rank: usize) -> Range<usize> {
        self.words[rank] as usize..self.words[rank + 1] as usize
    }

    /// A row's lowest entry, its length, and its diagonal entry.
    fn span(&self, rank: usize) -> (usize, usize, u32) {
        let [first, marked] = [0, 1].map(|i| self.words[2 * (self.n + 1 + self.rank_of(rank)) + i]);
        let diagonal = if self.upper { first.wrapping_sub(1) } else { first + marked % MIRRORED };
        (first as usize, (marked % MIRRORED) as usize, if marked >= MIRRORED { diagonal } else { NONE })
    }

    fn terms(&self, rank: usize, segment: usize) -> impl ExactSizeIterator<Item = Term> + Clone {
        let ((first, len, _), own) = (self.span(rank), self.segments(rank));
        let (base, parts) = (own.start, own.len() - 1);
        let (far, end) =
            (if parts > 0 { len - NEAR_ENTRIES as usize } else { len }, len + parts - FULL * (own.end - 1 - segment));
        (end.saturating_sub(FULL)..end).map(move |place| {
            if (far..far + parts).contains(&place) {
                return (rank, base + place - far, ONE);
            }
            let index = if place < far { place } else { place - parts };
            let entry = first + if self.upper { len - 1 - index } else { index };
            let needed = self.rank_of(self.columns[entry] as usize);
            (needed, self.segments(needed).end - 1, entry as u32)
        })
    }

    /// The node that gives a segment's result.
    fn node_of(&self, rank: usize, segment: usize) -> usize {
        let end = self.words[self.n + 2 + rank].wrapping_sub(self.words[self.n]) as usize;
        end - 1 - (FULL - 1) / 3 * (self.segments(rank).end - 1 - segment)
    }
}

/// The level of the shallowest tree over terms of these levels, with the kernels' rounding.
fn tree_level(levels: impl Iterator<Item = u32>) -> u32 {
    const UNIT: u32 = 1 << 24;
    let lowered = |sum: u32, by: u32| sum.div_ceil(1 << (2 * by.min(15)));
    let (top, sum) = levels.map(|level| level + 1).fold((0, 0), |(old, sum), level| {
        let top = level.max(old);
        (top, lowered(sum, top - old) + lowered(UNIT, top - level))
    });
    top + u32::from(sum > 4 * UNIT) + u32::from(sum > 16 * UNIT)
}

impl Reference for Sweep {
    fn run(&self) {
        words!(self => columns, table; found, by_row, control);
        let table = Table { words: table, columns, n: self.n as usize, upper: self.upper };
        for (rank, segment) in (0..table.n).flat_map(|rank| table.segments(rank).map(move |segment| (rank, segment))) {
            let is_root = segment + 1 == table.segments(rank).end;
            let values = table.terms(rank, segment).map(|(_, needed, source)| (found[needed], source != ONE));
            found[segment] = match self.rule {
                Rule::RowLevels => values.map(|(level, is_row)| level + u32::from(is_row)).max().unwrap_or(0),
                Rule::SlotLevels => tree_level(values.map(|(level, _)| level)),
                Rule::Colours => {
                    let taken = values.fold(0, |all, (it, is_row)| all | if is_row { 1 << it } else { it })
                        % (1 << LAST_COLOUR);
                    if is_root { taken.trailing_ones() } else { taken }
                }
            };
            if is_root {
                by_row[table.rank_of(rank)] = found[segment];
                control[Control::Highest as usize] = control[Control::Highest as usize].max(found[segment]);
            }
        }
    }
}

impl Reference for Link {
    fn run(&self) {
        words!(self => columns, table, found; levels, needs, rows, sources);
        let (table, slots) =
            (Table { words: table, columns, n: self.n as usize, upper: self.upper }, self.slots as usize);
        let places = self.places.as_ref().map(shared);
        let places = places.as_ref().map(|places| cast::<u32>(places));
        // Each term's level, node and source. The next to be taken is the last.
        let mut waiting = Vec::with_capacity(FULL);
        for (rank, segment) in (0..table.n).flat_map(|rank| table.segments(rank).map(move |segment| (rank, segment))) {
            waiting.extend(
                table.terms(rank, segment).map(|(rank, it, source)| (found[it], table.node_of(rank, it), source)),
            );
            waiting.sort_by_key(|term| term.0);
            waiting.reverse();
            let (last, later) = (table.node_of(rank, segment), (waiting.len().max(2) - 2) / 3);
            for node in last - later..=last {
                let fan = if node == last - later { waiting.len() - 3 * later } else { FAN_IN };
                let taken = &waiting[waiting.len() - fan..];
                levels[node] = if node == last { found[segment] } else { taken[0].0 + 1 };
                if let Some(places) = places {
                    let (slot, mut taken) = (places[node] as usize, taken.iter().rev());
                    for i in slot * FAN_IN..(slot + 1) * FAN_IN {
                        (needs[i], sources[i]) = taken.next().map_or((NONE, NONE), |term| (places[term.1], term.2));
                    }
                    let is_root = node == last && segment + 1 == table.segments(rank).end;
                    (rows[slot], sources[slots * FAN_IN + slot]) =
                        if is_root { (table.rank_of(rank) as u32, table.span(rank).2) } else { (NONE, ONE) };
                    rows[slots + slot] = levels[node];
                }
                waiting.truncate(waiting.len() - fan);
                if node < last {
                    waiting.insert(waiting.partition_point(|term| term.0 > levels[node]), (levels[node], node, ONE));
                }
            }
        }
    }
}

impl Reference for Route {
    fn run(&self) {
        words!(self => order, positions, needs; rows, tallies);
        let (slots, group) = (self.slots as usize, GROUP as usize);
        for (position, &slot) in order[..slots].iter().enumerate() {
            let within = position % self.strip as usize;
            let distance = |need: u32| positions.get(need as usize).map_or(0, |&earlier| position - earlier as usize);
            let distances = std::array::from_fn(|i| distance(needs[slot as usize * FAN_IN + i]));
            let near = distances.map(|distance| if distance <= within.min(group - 1) { distance as u8 } else { 0 });
            rows[2 * (slots + position)..][..2].copy_from_slice(&[slot, u32::from_le_bytes(near)]);
            let level = |position: usize| rows[slots + order[position] as usize];
            tallies[Tally::Crowded as usize] +=
                u32::from(within > 0 && within.is_multiple_of(group) && level(position) == level(position - group));
            if position.is_multiple_of(SAMPLED as usize) {
                for distance in distances.into_iter().filter(|&distance| distance > 0) {
                    let weight = 1 + u32::from(!distance.is_multiple_of(self.strip as usize));
                    tallies[Tally::Needs as usize] += 1;
                    tallies[Tally::Crossing as usize] += if distance > within { weight } else { 0 };
                }
            }
        }
    }
}
