//! A triangle's slots, worked out on the device. They depend on no value, so plans and factors share them.

use std::sync::Arc;

use super::passes::{Passes, Strips};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::op::{FAN_IN, Link, Op, Operand, Route, Rule, Slots, Waiting};
use crate::runtime::queue::Queue;
use crate::sparse::matrix::pattern::Triangle;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::triangle::Segments;
use crate::sparse::words::{Words, bits_below};

/// What an analysis depends on, apart from the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub triangle: Triangle,
    pub transposed: bool,
}

pub(crate) struct Analysis {
    pub slots: Slots,
    pub passes: Passes,
    /// Where in the matrix each slot's weights and diagonal come from.
    pub weight_sources: Operand,
    pub diagonal_sources: Operand,
}

impl Analysis {
    /// The one that is kept with the pattern.
    pub async fn shared(queue: &Queue, structure: &Structure, form: Form) -> Result<Arc<Self>> {
        structure.derived(form, Self::new(queue, structure, form)).await
    }

    pub async fn new(queue: &Queue, structure: &Structure, Form { triangle, transposed }: Form) -> Result<Self> {
        let turned = transposed.then(|| structure.rows.transposed(queue, structure.ncols)).transpose()?;
        let triangle = if (triangle == Triangle::Upper) != transposed { Triangle::Upper } else { Triangle::Lower };
        let segments = Segments::new(queue, turned.as_ref().map_or(&structure.rows, |it| &it.rows), triangle).await?;
        let (count, n) = (segments.slots()?, segments.rows.count);
        let swept = segments.sweep(queue, Rule::SlotLevels).await?;

        let (weights, has_route) = (count * FAN_IN as u64, queue.backend().capabilities().waiting != Waiting::Absent);
        let (needs, sources) = (Words::zeros(queue, weights)?, Words::zeros(queue, weights + count)?);
        let rows = Words::zeros(queue, if has_route { 4 } else { 2 } * count)?;
        let levels = Words::zeros(queue, count)?;
        let link = Link {
            columns: segments.rows.columns.clone(),
            table: segments.table.words.memory.clone(),
            found: swept.by_segment.memory.clone(),
            levels: levels.memory.clone(),
            places: None,
            needs: needs.memory.clone(),
            rows: rows.memory.clone(),
            sources: sources.memory.clone(),
            n,
            segments: segments.count,
            slots: count,
            upper: segments.upper,
        };
        // With no partial sums, each segment is a node.
        let levels =
            if count == n { swept.by_segment } else { queue.submit(&[Op::Link(link.clone())]).map(|()| levels)? };
        let [levels, nodes] = levels.sorted(queue, None, bits_below(swept.bound))?;
        queue.submit(&[Op::Link(Link { places: Some(nodes.inverse(queue)?.memory), ..link })])?;
        turned.iter().try_for_each(|turned| sources.look_up(queue, &turned.sources))?;

        let slots = Slots { count, needs: needs.memory, rows: rows.memory };
        let (strip, tallies) =
            (Strips::length(count, swept.bound, queue.backend().capabilities()), Words::zeros(queue, 3)?);
        if has_route {
            route(queue, &slots, &nodes, strip, &tallies)?;
        }
        let starts = levels.run_offsets(queue, Words::zeros(queue, swept.bound + 1)?)?;
        let (starts, tallies) = (starts.read(queue), tallies.read(queue));
        let passes = Passes::new(&starts.await?, Strips::new(strip, &tallies.await?))?;
        let [weight_sources, diagonal_sources] =
            [0..weights, weights..weights + count].map(|it| sources.operand().rows(it));
        Ok(Self { slots, passes, weight_sources, diagonal_sources })
    }

    /// The row of each slot.
    pub fn rows(&self) -> Operand {
        Operand::vector(self.slots.rows.clone(), ElementType::U32, self.slots.count)
    }
}

/// Sorts the slots by the strip that their node is in, which leaves each strip's in the order of their levels.
fn route(queue: &Queue, slots: &Slots, nodes: &Words, strip: u64, tallies: &Words) -> Result<()> {
    let [_, order] = nodes.sorted(queue, None, strip.ilog2()..bits_below(slots.count).end)?;
    queue.submit(&[Op::Route(Route {
        positions: order.inverse(queue)?.memory,
        order: order.memory,
        needs: slots.needs.clone(),
        rows: slots.rows.clone(),
        tallies: tallies.memory.clone(),
        slots: slots.count,
        strip,
    })])
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;
    use crate::op::{NONE, ONE};
    use crate::{Device, HostCsr, IndexBase, Pending, Selector};

    /// The needs, the rows and levels, and the sources of the slots of a square pattern with these rows.
    fn analysed(rows: &[Vec<u32>], form: Form) -> Result<[Vec<u32>; 3]> {
        let (device, n) = (Device::open_with(Selector::Cpu).wait()?, rows.len() as u64);
        let (i, j): (Vec<u32>, Vec<u32>) =
            (0..).zip(rows).flat_map(|(i, row)| row.iter().map(move |&j| (i, j))).unzip();
        let (q, host) =
            (device.queue(), HostCsr::from_triplets((n, n), &i, &j, &vec![1.0f32; i.len()], IndexBase::Zero)?);
        let it = Pending::new(Analysis::new(q, &host.upload(q)?.structure, form)).wait()?;
        let read = |memory, each| Words::new(memory, each * it.slots.count).read(q).wait();
        Ok([read(&it.slots.needs, 4)?, read(&it.slots.rows, 2)?, read(&it.weight_sources.memory, 4)?])
    }

    fn depth(rows: impl Iterator<Item = Vec<u32>>) -> u32 {
        let [_, levels, _] =
            analysed(&Vec::from_iter(rows), Form { triangle: Triangle::Lower, transposed: false }).unwrap();
        levels[levels.len() - 1] + 1
    }

    /// The rows and entries that a slot sums, through any partial sums, each of which must be in an earlier level.
    fn leaves(slots: &[Vec<u32>; 3], slot: usize) -> Vec<(u32, u32)> {
        let ([needs, _, sources], (rows, levels)) = (slots, slots[1].split_at(slots[1].len() / 2));
        let terms =
            (FAN_IN * slot..FAN_IN * (slot + 1)).filter(|&i| needs[i] != NONE).map(|i| (needs[i] as usize, sources[i]));
        let below = |(need, source): (usize, u32)| {
            assert!(levels[need] < levels[slot] && (rows[need] == NONE) == (source == ONE));
            if source == ONE { leaves(slots, need) } else { vec![(rows[need], source)] }
        };
        terms.flat_map(below).collect()
    }

    const N: u32 = 200;

    proptest! {
        #![proptest_config(seeded(16))]

        #[test]
        fn every_entry_is_summed_once_and_after_the_row_that_it_needs(
            rows in vec(btree_set(0..N, 0..170).prop_map(Vec::from_iter), N as usize),
            is_lower: bool,
            transposed: bool,
        ) {
            let triangle = if is_lower { Triangle::Lower } else { Triangle::Upper };
            let (slots, mut wanted) = (analysed(&rows, Form { triangle, transposed })?, vec![Vec::new(); N as usize]);
            for ((row, col), source) in (0..).zip(&rows).flat_map(|(i, row)| row.iter().map(move |&j| (i, j))).zip(0..) {
                let (own, need) = if transposed { (col, row) } else { (row, col) };
                wanted[own as usize].extend((row != col && (col < row) == is_lower).then_some((need, source)));
            }
            for (row, wanted) in (0..).zip(wanted) {
                let mut found = leaves(&slots, slots[1].iter().position(|&it| it == row).unwrap());
                found.sort();
                prop_assert_eq!(found, wanted);
            }
        }
    }

    #[test]
    fn partial_sums_add_no_level_to_a_dense_triangle() {
        assert_eq!(depth((0..300).map(|row| (0..row).collect())), 300);
    }

    #[test]
    fn a_row_over_one_level_is_summed_as_a_balanced_tree() {
        let over = |len| depth((0..=len).map(|row| if row == len { (0..len).collect() } else { Vec::new() }));
        assert_eq!([4, 5, 16, 17, 64, 256, 4096].map(over), [2, 3, 3, 4, 4, 5, 8]);
    }
}
