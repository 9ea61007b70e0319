//! A power of two changes only the exponents of a result, also where a kernel then leaves plain arithmetic.

use crate::tools::suite::checked::{Checked, identical};
use crate::tools::suite::harness::{Case, Trial};
use crate::{HostCsr, IndexBase, MatLayout, Triangle, Triangular};

pub(super) fn cases() -> Vec<Case> {
    vec![Case::quick("spmm/powers-of-two", product), Case::quick("trsm/powers-of-two", solve)]
}

/// Of either sign, with all of their digits, and from 1 to 2 in magnitude.
fn numbers(trial: &mut Trial<'_>, count: usize) -> Vec<f32> {
    (0..count).map(|_| (1.0 + trial.rng.f32()) * if trial.rng.bool() { 1.0 } else { -1.0 }).collect()
}

fn scaled(values: &[f32], exponent: i32) -> Vec<f32> {
    values.iter().map(|&value| libm::ldexpf(value, exponent)).collect()
}

async fn product(trial: &mut Trial<'_>) -> Checked {
    const COLUMNS: u64 = 2000;
    let (q, even, uneven) = (trial.q, [3, 81, 20, 128].repeat(8), [[3; 40], [45; 40]].concat());
    for (lengths, width) in [(even.clone(), 1), ([&uneven[..], &[200, COLUMNS]].concat(), 1), (even, 3)] {
        let places = (0..).zip(&lengths).flat_map(|(row, &len)| (0..len).map(move |column| (row, column)));
        let ((rows, columns), n): ((Vec<u64>, Vec<u64>), _) = (places.unzip(), lengths.len() as u64);
        let (values, x) = (numbers(trial, rows.len()), numbers(trial, (COLUMNS * width) as usize));
        let result = async |of_a, of_x| -> Checked<Vec<f32>> {
            let a = HostCsr::from_triplets((n, COLUMNS), &rows, &columns, &scaled(&values, of_a), IndexBase::Zero)?;
            let (x, mut y) = (q.upload(&scaled(&x, of_x))?, q.zeros(n * width)?);
            let [of_input, of_output] = [COLUMNS, n].map(|len| MatLayout::row_major(len, width));
            q.spmm(1.0, &a.upload(q)?, x.view(of_input)?, 0.0, y.view_mut(of_output)?)?;
            Ok(scaled(&q.read(&y).await?, -of_a - of_x))
        };
        identical(&result(0, 0).await?, &result(-35, -47).await?, "a product of tiny terms")?;
    }
    Ok(())
}

async fn solve(trial: &mut Trial<'_>) -> Checked {
    const N: u64 = 600;
    let q = trial.q;
    let (rows, columns): (Vec<_>, Vec<_>) = (0..N).map(|i| (i, i)).chain((1..N).map(|i| (i, i / 2))).unzip();
    let (values, b) = (numbers(trial, rows.len()), numbers(trial, N as usize));
    let result = async |exponent| -> Checked<Vec<f32>> {
        let a = HostCsr::from_triplets((N, N), &rows, &columns, &scaled(&values, exponent), IndexBase::Zero)?;
        let (plan, mut x) =
            (Triangular::new(&a.upload(q)?, Triangle::Lower).analyze(q).await?, q.upload(&scaled(&b, exponent))?);
        plan.solve_in_place(q, 1.0, &mut x)?;
        Ok(q.read(&x).await?)
    };
    identical(&result(0).await?, &result(-90).await?, "a solve with tiny entries")
}
