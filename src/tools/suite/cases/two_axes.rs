//! Batches with two axes.

use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::{ErrorKind, Gemm, MatLayout, VecLayout};

/// Scores for two requests, in which each three query heads share a key head. Q and K are stored token by token, so
/// the three operands have three different pairs of axes.
async fn shared_heads(trial: &mut Trial<'_>, [key_heads, tokens, dim]: [u64; 3], k_gap: u64) -> Checked {
    let (q, heads) = (trial.q, 3 * key_heads);
    let mut integers = |len| Vec::from_iter((0..len).map(|_| f32::from(trial.rng.i8(-2..=2))));
    let (queries, keys) = (integers(2 * tokens * heads * dim), integers(2 * key_heads * tokens * dim));
    let by_token = MatLayout::strided(tokens, dim, (heads * dim) as i64, 1).batched(heads, dim as i64);
    // The key heads of both requests follow on, and run backwards.
    let (each, last) = (tokens * dim + k_gap, 2 * key_heads - 1);
    let shared = MatLayout::row_major(tokens, dim).batched(3, 0).batched(last + 1, -(each as i64)).offset(last * each);
    let (a, mut b) = (q.upload(&queries)?, q.zeros::<f32>(shared.required_len()?)?);
    q.write(
        b.view_mut(MatLayout::row_major(tokens, dim).batched(last + 1, -(each as i64)).offset(last * each))?,
        &keys,
    )?;
    // Heads count more slowly than requests in memory.
    let square = (tokens * tokens) as i64;
    let scores = MatLayout::row_major(tokens, tokens).batched(heads, 2 * square).batched(2, square);
    let (mut d, mut amax) = (q.full(scores.required_len()?, 1.0f32)?, q.zeros::<f32>(2 * heads)?);
    Gemm::new(a.view(by_token.batched(2, (tokens * heads * dim) as i64))?, b.view(shared)?.t())
        .beta(1.0)
        .amax(&mut amax)
        .run(q, d.view_mut(scores)?)?;

    let score = |entry: u64, i: u64, j: u64| {
        let (query, key) = ((entry / heads * tokens + i) * heads + entry % heads, entry / 3 * tokens + j);
        (0..dim).map(|l| queries[(query * dim + l) as usize] * keys[(key * dim + l) as usize]).sum::<f32>() + 1.0
    };
    let wanted =
        (0..2 * heads * tokens * tokens).map(|at| score(at / (tokens * tokens), at / tokens % tokens, at % tokens));
    let wanted = Vec::from_iter(wanted);
    same(&q.read(d.view(scores)?).await?, &wanted)?;
    let largest = wanted.chunks(square as usize).map(|all| all.iter().fold(0.0, |most, y| y.abs().max(most)));
    same(&q.read(&amax).await?, &Vec::from_iter(largest))
}

async fn copies_and_dots(trial: &mut Trial<'_>) -> Checked {
    let (q, pair) = (trial.q, VecLayout::dense(2));
    let (x, mut y) = (q.upload(&Vec::from_iter((0..12u8).map(f32::from)))?, q.zeros::<f32>(12)?);
    let exchanged = pair.batched(2, 6).batched(3, 2);
    let in_order = [0.0, 1.0, 6.0, 7.0, 2.0, 3.0, 8.0, 9.0, 4.0, 5.0, 10.0, 11.0];
    same(&q.read(x.view(exchanged)?).await?, &in_order)?;
    same(&q.read(x.view(exchanged)?.entry(3)?).await?, &[8.0, 9.0])?;
    q.copy(x.view(exchanged)?, y.view_mut(pair.batched(3, 4).batched(2, 2))?)?;
    same(&q.read(&y).await?, &[0.0, 1.0, 8.0, 9.0, 6.0, 7.0, 4.0, 5.0, 2.0, 3.0, 10.0, 11.0])?;
    q.write(y.view_mut(exchanged)?, &in_order)?;
    same(&q.read(&y).await?, &q.read(&x).await?)?;
    let dots = q.dot_host(x.view(exchanged)?, x.view(pair.batched(3, 0).batched(2, 2))?);
    same(&dots.await?, &[1.0, 7.0, 3.0, 43.0, 23.0, 53.0])?;
    let listed = x.batch(pair, &[0, 0, 0, 2, 2, 2])?;
    same(&q.dot_host(x.view(exchanged)?, listed).await?, &[1.0, 7.0, 3.0, 43.0, 23.0, 53.0])
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, VecLayout::dense(1));
    let (x, mut y, two) = (q.zeros::<f32>(40)?, q.full(40, 7.0f32)?, one.batched(2, 1).batched(2, 5));
    let (square, mut d) = (MatLayout::row_major(1, 1).packed(4), q.zeros::<f32>(4)?);
    let faults = [
        (x.view(two.batched(2, 20)).map(drop), "two batch axes is the most"),
        (x.view(one.batched(2, 1).batched(2, 39)).map(drop), "needs 41 elements"),
        (y.view_mut(one.batched(3, 1).batched(2, 2)).map(drop), "are repeated 2 apart"),
        (q.axpby(1.0, x.view(two)?, 0.0, y.view_mut(one.packed(4))?), "x has two batch axes"),
        (q.fill(y.view_mut(two)?, 0.0), "y has two batch axes"),
        (
            Gemm::new(x.view(square)?, x.view(square)?).alpha(x.view(two)?).run(q, d.view_mut(square)?),
            "alpha has two batch axes",
        ),
    ];
    faults
        .into_iter()
        .try_for_each(|(outcome, cause)| refused(outcome, ErrorKind::InvalidArgument, cause).map(drop))?;
    same(&q.read(&y).await?, &[7.0; 40])
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("two-axes/shared-heads", async |trial| shared_heads(trial, [2, 5, 8], 0).await),
        // The keys span more than WebGPU's default limit on a binding, so no one launch can take them.
        Case::new(Level::Full, "two-axes/shared-heads-far-apart", async |trial| {
            shared_heads(trial, [2, 5, 8], 12 << 20).await
        }),
        Case::quick("two-axes/copies-and-dots", copies_and_dots),
        Case::quick("two-axes/refusals", refusals),
    ]
}
