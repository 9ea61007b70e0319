//! Arrays of 32-bit words on the device, with the prefix sums, sorts and searches that every set-up is made of.
//! None of these needs one workgroup to advance for another, and all of them only enqueue.

use std::ops::Range;

use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::op::{
    DIGIT_BITS, Distribute, GROUP, Memory, NONE, Op, Operand, Renumber, SCAN_BLOCK, SORT_BLOCK, Scan, Search, WORD,
};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

/// The first `len` words of a memory.
#[derive(Clone, Debug)]
pub(crate) struct Words {
    pub memory: Memory,
    pub len: u64,
}

/// The bits that the numbers below `bound` take.
pub(crate) fn bits_below(bound: u64) -> Range<u32> {
    0..bound.next_power_of_two().ilog2()
}

impl Words {
    pub fn new(memory: &Memory, len: u64) -> Self {
        Self { memory: memory.clone(), len }
    }

    pub fn zeros(queue: &Queue, len: u64) -> Result<Self> {
        Ok(Self { memory: queue.backend().allocate(len * WORD)?, len })
    }

    pub fn nones(queue: &Queue, len: u64) -> Result<Self> {
        Ok(Self { memory: queue.full(len, NONE)?.memory, len })
    }

    pub fn operand(&self) -> Operand {
        Operand::vector(self.memory.clone(), ElementType::U32, self.len)
    }

    pub fn read(&self, queue: &Queue) -> Pending<'static, Vec<u32>> {
        queue.read_raw(&[], &self.memory, 0..self.len * WORD)
    }

    pub fn read_one(&self, queue: &Queue, index: u64) -> Pending<'static, u32> {
        queue.read_raw(&[], &self.memory, index * WORD..(index + 1) * WORD).and_then(|words| Ok(words[0]))
    }

    /// Replaces each word by the sum of those before it.
    pub fn scan(&self, queue: &Queue) -> Result<()> {
        let sums = Self::zeros(queue, self.len.div_ceil(SCAN_BLOCK))?;
        let pass =
            |adds| Op::Scan(Scan { words: self.memory.clone(), sums: sums.memory.clone(), count: self.len, adds });
        queue.submit(&[pass(false)])?;
        if sums.len <= 1 {
            return Ok(());
        }
        sums.scan(queue)?;
        queue.submit(&[pass(true)])
    }

    /// These keys and their values, in a stable order by some of the keys' bits. Any higher ones must be zero.
    /// Absent values count up from 0.
    pub fn sorted(&self, queue: &Queue, values: Option<&Self>, bits: Range<u32>) -> Result<[Self; 2]> {
        let counts = Self::zeros(queue, GROUP * self.len.div_ceil(SORT_BLOCK))?;
        let (mut keys, mut values, mut spare) = (self.clone(), values.cloned(), None);
        // Even with no bits to sort by, one pass makes the copies.
        for shift in (bits.start..bits.end.max(bits.start + 1)).step_by(DIGIT_BITS as usize) {
            let [to_keys, to_values] = match spare.take() {
                Some(pair) => pair,
                None => [Self::zeros(queue, self.len)?, Self::zeros(queue, self.len)?],
            };
            let pass = Distribute {
                keys: keys.memory.clone(),
                values: values.as_ref().map(|values| values.memory.clone()),
                counts: counts.memory.clone(),
                to_keys: to_keys.memory.clone(),
                to_values: to_values.memory.clone(),
                count: self.len,
                shift: shift.into(),
                moves: false,
            };
            queue.submit(&[Op::Distribute(pass.clone())])?;
            counts.scan(queue)?;
            queue.submit(&[Op::Distribute(Distribute { moves: true, ..pass })])?;
            spare = values.filter(|_| shift > bits.start).map(|values| [keys, values]);
            (keys, values) = (to_keys, Some(to_values));
        }
        Ok([keys, values.expect("there was a pass")])
    }

    fn search(&self, queue: &Queue, needles: Option<&Self>, found: Self, finds_run: bool) -> Result<Self> {
        let (sorted, needles) = (self.memory.clone(), needles.map(|needles| needles.memory.clone()));
        let search =
            Search { sorted, needles, found: found.memory.clone(), len: self.len, count: found.len, finds_run };
        queue.submit(&[Op::Search(search)]).map(|()| found)
    }

    /// From sorted keys, fills `offsets` with where the run of each key starts.
    pub fn run_offsets(&self, queue: &Queue, offsets: Self) -> Result<Self> {
        self.search(queue, None, offsets, false)
    }

    /// From offsets, the run of each of the first `count` items, or of each of those that are listed.
    pub fn runs(&self, queue: &Queue, count: u64, listed: Option<&Self>) -> Result<Self> {
        self.search(queue, listed, Self::zeros(queue, count)?, true)
    }

    fn renumber(&self, queue: &Queue, numbers: Option<&Self>, table: Option<&Self>) -> Result<()> {
        let [numbers, table] = [numbers, table].map(|words| words.map(|words| words.memory.clone()));
        queue.submit(&[Op::Renumber(Renumber { numbers, table, out: self.memory.clone(), count: self.len })])
    }

    /// Replaces each number by that word of `table`, as [`Renumber`] does.
    pub fn look_up(&self, queue: &Queue, table: &Self) -> Result<()> {
        self.renumber(queue, None, Some(table))
    }

    /// The same, into a new array.
    pub fn looked_up(&self, queue: &Queue, table: &Self) -> Result<Self> {
        let out = Self::zeros(queue, self.len)?;
        out.renumber(queue, Some(self), Some(table)).map(|()| out)
    }

    /// Of a permutation.
    pub fn inverse(&self, queue: &Queue) -> Result<Self> {
        let out = Self::zeros(queue, self.len)?;
        out.renumber(queue, Some(self), None).map(|()| out)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;
    use crate::{Device, Selector};

    proptest! {
        #![proptest_config(seeded(16))]

        #[test]
        fn sorts_are_stable_and_scans_exclusive(numbers in vec(any::<u32>(), 0..5000), bits in 0..32u32) {
            let device = Device::open_with(Selector::Cpu).wait()?;
            let (q, keys) = (device.queue(), Vec::from_iter(numbers.iter().map(|number| number % (1 << bits))));
            let words = Words::new(&q.upload_raw(&keys)?, keys.len() as u64);
            let mut wanted = Vec::from_iter(keys.iter().copied().zip(0..));
            wanted.sort();
            let [sorted, order] = words.sorted(q, None, 0..bits)?.map(|it| it.read(q).wait());
            prop_assert!(sorted?.into_iter().zip(order?).eq(wanted));
            words.scan(q)?;
            let sums = keys.iter().scan(0u32, |sum, &key| Some(std::mem::replace(sum, sum.wrapping_add(key))));
            prop_assert!(words.read(q).wait()?.into_iter().eq(sums));
        }
    }
}
