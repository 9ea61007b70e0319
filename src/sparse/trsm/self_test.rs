//! The known answer that the waiting kernel must give before its first use.

use num_complex::Complex64;

use super::analysis::Analysis;
use super::schedule::Form;
use super::substitution::{Diagonal, Polling, Substitution};
use crate::base::element::Field;
use crate::base::error::{ErrorKind, Result};
use crate::op::{Factor, FastKernel, GROUP};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::host::{HostCsr, IndexBase};
use crate::sparse::matrix::pattern::Triangle;

pub(super) fn passes<S: Field>(queue: &Queue) -> Result<bool> {
    queue.may_use(FastKernel::WaitingSolve(S::TYPE), run::<S>)
}

/// Chains within a subgroup and across workgroups, and a last row that needs partial sums. Every
/// value is a small integer.
fn run<S: Field>(queue: &Queue) -> Result<Pending<'static, bool>> {
    const N: u64 = 3 * GROUP + 5;
    let mut entries: Vec<(u64, u64)> = (0..N).map(|row| (row, row)).collect();
    entries.extend((8..N - 1).map(|row| (row, row - 8)));
    entries.extend((0..N - 1).step_by(7).map(|col| (N - 1, col)));
    let value = |&(row, col): &(u64, u64)| if row == col { 2.0 } else { -1.0 };
    let answer = |row: u64| S::TYPE.round(Complex64::new((row % 13) as f64 - 6.0, (row % 5) as f64));
    let mut b = vec![Complex64::ZERO; N as usize];
    entries.iter().for_each(|entry| b[entry.0 as usize] += value(entry) * answer(entry.1));

    let values: Vec<_> = entries.iter().map(value).map(S::narrow).collect();
    let (rows, cols): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    let matrix = HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(queue)?;
    let analysis = Analysis::shared(queue, &matrix.structure, Form { triangle: Triangle::Lower, transposed: false })?;
    let triangle = Substitution::<S>::blank(queue, analysis, Diagonal::NonUnit, false)?;
    let taken = triangle.check_and_take(queue, &matrix.values.whole())?.submit(queue, ErrorKind::ZeroPivot);
    let (b, x) =
        (queue.upload(&b.into_iter().map(S::narrow).collect::<Vec<_>>())?, queue.full(N, S::narrow(f64::NAN))?);
    let (polling, mut ops) = (Polling::usual(queue), Vec::new());
    triangle.ops(queue, Some(&polling), &Factor::ONE, Some(&b.whole()), &x.whole(), &mut ops)?;
    queue.submit(&ops)?;
    polling.stalls.solved(queue.backend());
    let x = queue.read(&x);
    Ok(Pending::new(async move {
        taken.await?;
        // Division may be a few units off in the last place.
        Ok((0..).zip(x.await?).all(|(row, got)| (got.widen() - answer(row)).norm() < 1e-3))
    }))
}
