//! The general ops on arrays of words, on the host.

use super::spread::Spread;
use super::threads::share;
use super::{Reference, cast, cast_mut, exclusive, shared};
use crate::op::{
    Compare, Distribute, GROUP, Memory, ONE, Renumber, SCAN_BLOCK, SORT_BLOCK, Scan, Search, VERDICT_WORDS,
};

/// Names the words of each of these memories, to read and, after the semicolon, to write.
macro_rules! words {
    ($op:expr => $($read:ident),* $(; $($write:ident),+)?) => {
        $(
            let $read = $crate::backend::cpu::shared(&$op.$read);
            let $read = $crate::backend::cpu::cast::<u32>(&$read);
        )*
        $($(
            let mut $write = $crate::backend::cpu::exclusive(&$op.$write);
            let $write = $crate::backend::cpu::cast_mut::<u32>(&mut $write);
        )+)?
    };
}
pub(super) use words;

/// The words of a memory by their index, or else that index.
pub(super) fn or_index(memory: &Option<Memory>) -> impl Fn(usize) -> u32 + Sync {
    let block = memory.as_ref().map(shared);
    move |i| block.as_ref().map_or(i as u32, |block| cast(block)[i])
}

/// Replaces each word by what `new` makes of its index and its old value.
pub(super) fn rewrite(words: &mut [u32], new: impl Fn(usize, u32) -> u32 + Sync) {
    let (len, words) = (words.len() as u64, Spread::new(words));
    share(len, 1, &|some| {
        let some = some.start as usize..some.end as usize;
        // SAFETY: each job has words of its own.
        some.clone().zip(unsafe { words.part(some) }).for_each(|(i, word)| *word = new(i, *word));
    });
}

impl Reference for Scan {
    fn run(&self) {
        words!(self => ; words, sums);
        for (block, sum) in words[..self.count as usize].chunks_mut(SCAN_BLOCK as usize).zip(sums) {
            if self.adds {
                block.iter_mut().for_each(|word| *word = word.wrapping_add(*sum));
            } else {
                *sum = block.iter_mut().fold(0u32, |before, word| before.wrapping_add(std::mem::replace(word, before)));
            }
        }
    }
}

impl Reference for Distribute {
    fn run(&self) {
        words!(self => keys; counts, to_keys, to_values);
        let (values, blocks) = (or_index(&self.values), self.count.div_ceil(SORT_BLOCK) as usize);
        for (block, keys) in keys[..self.count as usize].chunks(SORT_BLOCK as usize).enumerate() {
            let mut next: [u32; GROUP as usize] =
                std::array::from_fn(|digit| if self.moves { counts[digit * blocks + block] } else { 0 });
            for (i, &key) in (block * SORT_BLOCK as usize..).zip(keys) {
                let place = &mut next[(key >> self.shift) as usize % GROUP as usize];
                if self.moves {
                    (to_keys[*place as usize], to_values[*place as usize]) = (key, values(i));
                }
                *place += 1;
            }
            if !self.moves {
                counts[block..].iter_mut().step_by(blocks).zip(next).for_each(|(count, found)| *count = found);
            }
        }
    }
}

impl Reference for Search {
    fn run(&self) {
        words!(self => sorted; found);
        let (needles, sorted, step) =
            (or_index(&self.needles), &sorted[..self.len as usize], u32::from(self.finds_run));
        let search = |needle: u32| sorted.partition_point(|&word| word < needle + step) as u32 - step;
        rewrite(&mut found[..self.count as usize], |i, _| search(needles(i)));
    }
}

impl Reference for Renumber {
    fn run(&self) {
        let (numbers, table, mut out) = (or_index(&self.numbers), or_index(&self.table), exclusive(&self.out));
        let out = &mut cast_mut::<u32>(&mut out)[..self.count as usize];
        if self.table.is_none() {
            return (0..out.len()).for_each(|i| out[numbers(i) as usize] = i as u32);
        }
        rewrite(out, |i, old| match if self.numbers.is_some() { numbers(i) } else { old } {
            constant @ ONE.. => constant,
            number => table(number as usize),
        });
    }
}

impl Reference for Compare {
    fn run(&self) {
        words!(self => left, right; verdict);
        if left[..self.count as usize] != right[..self.count as usize] {
            verdict[..VERDICT_WORDS].fill(0);
        }
    }
}
