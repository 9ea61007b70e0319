//! The known answer that the kernels which wait must give before their first use.

use std::sync::Arc;

use num_complex::Complex64;

use super::analysis::Analysis;
use super::passes::{Passes, Strips, Way};
use super::substitution::{Diagonal, Polling, Substitution};
use super::verdict::Verdict;
use crate::base::element::Field;
use crate::base::error::{ErrorKind, Result};
use crate::base::shape::Shape;
use crate::op::{FAN_IN, Factor, FastKernel, GROUP, NONE, Slots, VERDICT_WORDS};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

const N: u32 = 5 * GROUP as u32 + 5;
const STRIP: u32 = 4 * GROUP as u32;

/// Each level has this many slots, and a slot needs those this far before it: in its subgroup, in its workgroup, in an
/// earlier chunk and in another strip.
const LEVEL: u32 = 16;
const DISTANCES: [u32; FAN_IN] = [LEVEL, 100, 255, 700];

const COLUMNS: u64 = 2;

pub(super) fn passes<S: Field>(queue: &Queue) -> Result<bool> {
    queue.may_use(FastKernel::WaitingSolve(S::TYPE), run::<S>)
}

/// It is written out, since a real one would take several trips to the device. Each slot is its row, and the matrix's
/// values are -1 and then the diagonal's.
fn analysis(queue: &Queue) -> Result<Analysis> {
    let needs = |slot: u32| DISTANCES.map(|distance| slot.checked_sub(distance).unwrap_or(NONE));
    let near = |slot: u32| DISTANCES.map(|it| u8::try_from(it).ok().filter(|_| it <= slot % STRIP).unwrap_or(0));
    let route = (0..N).flat_map(|slot| [slot, u32::from_le_bytes(near(slot))]);
    let rows = Vec::from_iter((0..N).chain((0..N).map(|slot| slot / LEVEL)).chain(route));
    let (needs, levels) =
        (Vec::from_iter((0..N).flat_map(needs)), Vec::from_iter((0..N).step_by(LEVEL as usize).chain([N])));
    Ok(Analysis {
        slots: Slots { count: N.into(), needs: queue.upload_raw(&needs)?, rows: queue.upload_raw(&rows)? },
        passes: Passes::new(&levels, Strips::new(STRIP.into(), &[0; 3]))?,
        weight_sources: queue
            .upload_words(&Vec::from_iter(needs.iter().map(|&need| if need == NONE { NONE } else { 0 })))?,
        diagonal_sources: queue.upload_words(&[1; N as usize])?,
    })
}

/// Every value is a small integer.
fn run<S: Field>(queue: &Queue) -> Result<Pending<'static, bool>> {
    const DIAGONAL: f64 = 8.0;
    let answer =
        |row: u32, column: u64| S::TYPE.round(Complex64::new(f64::from(row % 13) - column as f64, (row % 5).into()));
    let needed = |row: u32, column| {
        DISTANCES.iter().filter_map(|&it| Some(answer(row.checked_sub(it)?, column))).sum::<Complex64>()
    };
    let places = || (0..N).flat_map(|row| (0..COLUMNS).map(move |column| (row, column)));
    let b = Vec::from_iter(places().map(|(row, column)| DIAGONAL * answer(row, column) - needed(row, column)));
    let b = queue.upload_as(S::TYPE, &b)?.reshaped(Shape::packed(1, N.into(), COLUMNS));

    let triangle = Substitution::<S>::blank(queue, Arc::new(analysis(queue)?), Diagonal::NonUnit, false)?;
    let mut verdict = Verdict { memory: queue.upload_raw(&[NONE; VERDICT_WORDS])?, ops: Vec::new() };
    triangle.take(&queue.upload_as(S::TYPE, &[(-1.0).into(), DIAGONAL.into()])?, &mut verdict);
    let (taken, polling, mut results) =
        (verdict.submit(queue, ErrorKind::ZeroPivot), Polling::usual(queue), Vec::new());
    for way in [Way::Waiting, Way::Strips] {
        let (x, mut ops) = (queue.full(b.shape.elements(), S::narrow(f64::NAN))?, Vec::new());
        triangle.ops(queue, (way, &polling), &Factor::ONE, Some(&b), &x.whole().reshaped(b.shape), &mut ops)?;
        queue.submit(&ops)?;
        results.push(queue.read(&x));
    }
    polling.stalls.solved(queue.backend());
    Ok(Pending::new(async move {
        let mut is_right = taken.await.map(|()| true)?;
        for x in results {
            // Division may be a few units off in the last place.
            is_right &=
                places().zip(x.await?).all(|((row, column), got)| (got.widen() - answer(row, column)).norm() < 1e-3);
        }
        Ok(is_right)
    }))
}
