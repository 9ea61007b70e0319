//! Products of two sparse matrices on the device. The pattern is found once, and then takes any values.
//!
//! Each sum is one invocation's, in the order of the first factor's row, so results never depend on timing. No memory is
//! needed for the terms.

use std::sync::Arc;

use super::workshop::{Workshop, does_not_coarsen};
use crate::base::element::Field;
use crate::base::error::{Result, error};
use crate::op::{Census, Contract, GROUP, LONG_ROW, LONGEST_ROW, Memory, Op, Rows, SLOTS_EACH, Unite, WORD};
use crate::operand::buffer::Buffer;
use crate::sparse::matrix::pattern::check_size;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::words::Words;

/// Rows that do not fit are tried again with a team that is this many times as large.
const GROWTH: u64 = 4;

/// The entries that a member may meet: in a team that can still grow, in a whole workgroup where loops must be short, and
/// in one elsewhere.
const FUEL: [u64; 3] = [512, 3072, 32768];

/// The pattern of `A B`, with those of its factors.
pub(super) struct Product {
    a: Rows,
    b: Rows,
    pub rows: Rows,
    /// The most entries in a row of A that counts, and in one of the product.
    pub longest_given: u64,
    longest_made: u64,
}

impl Product {
    /// A row of A with more than `longest` entries counts as empty. No row of B may have more than [`LONGEST_ROW`].
    pub async fn new(shop: &Workshop<'_>, a: &Rows, b: &Rows, longest: u64) -> Result<Self> {
        let (queue, mean) = (shop.queue, |rows: &Rows| rows.entries.div_ceil(rows.count));
        let (lengths, unused) = (shop.words(a.count + 1)?, shop.words(1)?);
        let (mut tiers, mut longest_rows, mut most_entries) = (Vec::<Unite>::new(), [0; 2], 0);
        // A row of a mesh's product is a few rows of B long.
        let mut team = (4 * mean(b)).div_ceil(SLOTS_EACH).max(mean(a) / 4).next_power_of_two().min(GROUP);
        let mut count = a.count;
        while count > 0 {
            let misfits = shop.words(Census::FirstRow as u64 + count)?;
            let fuel = if team < GROUP { 0 } else { 2 - usize::from(queue.backend().capabilities().short_loops) };
            let tier = Unite {
                a_offsets: a.offsets.clone(),
                a_columns: a.columns.clone(),
                b_offsets: b.offsets.clone(),
                b_columns: b.columns.clone(),
                listed: tiers.last().map(|last| last.misfits.clone()),
                offsets: lengths.memory.clone(),
                columns: unused.memory.clone(),
                misfits: misfits.memory.clone(),
                count,
                longest,
                team,
                fuel: FUEL[fuel],
                fills: false,
            };
            shop.run(Op::Unite(tier.clone()))?;
            tiers.push(tier);
            let tallies = Words { len: Census::FirstRow as u64, ..misfits }.read(queue).await?;
            let [left, given, made] =
                [Census::Count, Census::LongestGiven, Census::LongestMade].map(|it| tallies[it as usize].into());
            if left > 0 && team == GROUP {
                return Err(does_not_coarsen("a coarse unknown would be coupled to thousands of others"));
            }
            (longest_rows, most_entries) =
                ([longest_rows[0].max(given), longest_rows[1].max(made)], most_entries + (count - left) * made);
            (count, team) = (left, (GROWTH * team).min(GROUP));
        }
        if most_entries > u32::MAX.into() {
            return Err(error!(
                Unsupported,
                "a product of the set-up may have {most_entries} entries, which 32 bits cannot count"
            ));
        }
        lengths.scan(queue)?;
        let entries = lengths.read_one(queue, a.count).await?.into();
        let (offsets, columns) = (shop.offsets(a.count, entries)?, shop.words(entries)?.memory);
        check_size((a.count, a.count), entries)?;
        queue.copy_bits(&lengths.operand(), &offsets.operand())?;
        for tier in tiers {
            shop.run(Op::Unite(Unite { columns: columns.clone(), fills: true, ..tier }))?;
        }
        let ([longest_given, longest_made], offsets) = (longest_rows, offsets.memory);
        let rows = Rows { count: a.count, entries, offsets, columns };
        Ok(Self { a: a.clone(), b: b.clone(), rows, longest_given, longest_made })
    }

    /// For products with vectors.
    pub fn structure(&self, shop: &Workshop, ncols: u64) -> Result<Arc<Structure>> {
        Structure::new(shop.queue, self.rows.clone(), ncols, self.longest_made > LONG_ROW).map(Arc::new)
    }

    /// From the values of A and of B.
    pub fn values<S: Field>(&self, shop: &Workshop, a: &Memory, b: &Memory) -> Result<Buffer<S>> {
        let (rows, entries) = (self.rows.count, self.rows.entries);
        let (out, offsets) = (shop.numbers(entries)?, shop.words(2 * (rows + 1))?);
        for (i, part) in (0..).zip([&self.a, &self.rows]) {
            let place = offsets.operand().rows(i * (rows + 1)..(i + 1) * (rows + 1));
            shop.queue.copy_bits(&part.offset_words().operand(), &place)?;
        }
        for skipped in (0..self.longest_given).step_by(LONGEST_ROW as usize).filter(|_| entries > 0) {
            shop.run(Op::Contract(Contract {
                ty: S::TYPE,
                offsets: offsets.memory.clone(),
                a_columns: self.a.columns.clone(),
                a_values: a.clone(),
                b_offsets: self.b.offsets.clone(),
                b_columns: self.b.columns.clone(),
                b_values: b.clone(),
                columns: self.rows.columns.clone(),
                out: out.memory.clone(),
                rows,
                entries,
                skipped,
                taken: (self.longest_given - skipped).min(LONGEST_ROW),
            }))?;
        }
        Ok(out)
    }
}

/// The most memory that sorting this many keys holds at once.
pub(super) fn sorting_bytes(keys: u64) -> u64 {
    9 * keys * WORD / 2
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;
    use crate::{Device, HostCsr, IndexBase, Selector};

    /// Small integers, in rows of up to six entries and one of up to `most`.
    fn uneven(rng: &mut fastrand::Rng, shape: (u64, u64), most: u64) -> Result<HostCsr<f64>> {
        let long = rng.u64(..shape.0);
        let lengths = Vec::from_iter((0..shape.0).map(|row| if row == long { most } else { rng.u64(..=6) }));
        let rows = (0..).zip(lengths).flat_map(|(row, len)| (0..len).map(move |_| row));
        let (rows, cols, values): (Vec<u64>, Vec<_>, Vec<_>) =
            rows.map(|row| (row, rng.u64(..shape.1), f64::from(rng.i8(-4..=4)))).collect();
        HostCsr::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero)
    }

    proptest! {
        #![proptest_config(seeded(12))]

        #[test]
        fn products_are_exact_for_rows_of_any_length(seed: u64, m in 1..60u64, k in 1..9000u64, n in 1..2000u64) {
            let (device, rng) = (Device::open_with(Selector::Cpu).wait()?, &mut fastrand::Rng::with_seed(seed));
            let (q, a, b) = (device.queue(), uneven(rng, (m, k), k)?, uneven(rng, (k, n), n)?);
            let (mut wanted, of_b) = (BTreeMap::new(), Vec::from_iter(b.triplets()));
            for (i, inner, x) in a.triplets() {
                let row = of_b[of_b.partition_point(|it| it.0 < inner)..].iter().take_while(|it| it.0 == inner);
                row.for_each(|&(_, j, y)| *wanted.entry((i, j)).or_insert(0.0) += x * y);
            }
            let (shop, a, b) = (Workshop::new(q, u64::MAX), a.upload(q)?, b.upload(q)?);
            let product = pollster::block_on(Product::new(&shop, &a.structure.rows, &b.structure.rows, k))?;
            let values = product.values::<f64>(&shop, &a.values.memory, &b.values.memory)?;
            let found = crate::Csr::with(product.structure(&shop, n)?, values).read(q).wait()?;
            prop_assert!(found.triplets().eq(wanted.into_iter().map(|((i, j), value)| (i, j, value))));
        }
    }
}
