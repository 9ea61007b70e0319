//! Bank conflicts in CDNA's shared memory, from the addresses that a kernel's own formulas give.

use std::collections::HashSet;
use std::ops::Range;

use super::amd_tools::clang_with;
use crate::backend::hip::source::Source;

/// Which lanes of an access of 16 bytes are served together. The second 32 lanes repeat the first.
pub(super) struct Rule {
    /// Of four bytes each.
    banks: u64,
    together: &'static [&'static [Range<usize>]],
}

/// From AMD's ROCm blog on LDS bank conflicts.
pub(super) const GFX942_READS: Rule =
    Rule { banks: 32, together: &[&[0..4, 20..24], &[4..8, 16..20], &[8..12, 28..32], &[12..16, 24..28]] };
/// gfx950 is held to it too. Lanes that meet in none of 32 banks meet in none of 64.
const WRITES: Rule =
    Rule { banks: 32, together: &[&[0..4, 4..8], &[8..12, 12..16], &[16..20, 20..24], &[24..28, 28..32]] };
/// From HipKittens.
pub(super) const GFX950_READS: Rule =
    Rule { banks: 64, together: &[&[0..4, 12..16, 20..28], &[4..12, 16..20, 28..32]] };

impl Rule {
    /// The most words that lanes ask of one bank at a time.
    fn ways(&self, places: &[u64]) -> usize {
        let ways = |half: &[u64], lanes: &[Range<usize>]| {
            let starts = lanes.iter().flat_map(|run| &half[run.clone()]);
            let words: HashSet<_> = starts.flat_map(|byte| byte / 4..byte / 4 + 4).collect();
            (0..self.banks).map(|bank| words.iter().filter(|&word| word % self.banks == bank).count()).max()
        };
        places.chunks(32).flat_map(|half| self.together.iter().map(|lanes| ways(half, lanes))).flatten().max().unwrap()
    }
}

/// The worst conflict among a pipeline's reads and writes of a tile, where both inputs lie along k.
pub(super) fn conflict_ways(source: &Source, reads: &Rule) -> usize {
    let text = source.text.clone() + include_str!("places.hip");
    let module = String::from_utf8(clang_with(&source.options, &["-O0", "-S", "-emit-llvm"], &text)).unwrap();
    let table = |name: &str| -> Vec<u64> {
        let line = module.lines().find(|line| line.starts_with(&format!("@{name} = "))).unwrap();
        let entries = line.rsplit_once(" x i32] [").unwrap().1.split_once(']').unwrap().0;
        entries.split(", ").map(|entry| entry.trim_start_matches("i32 ").parse().unwrap()).collect()
    };
    let [read, written] = ["reads", "writes"].map(table);
    assert_eq!(HashSet::<&u64>::from_iter(&read), HashSet::from_iter(&written), "each piece is written and read");
    reads.ways(&read).max(WRITES.ways(&written))
}
