//! Products whose rows, columns or k are divided into groups on the device.

use std::ops::Range;

use crate::ElementType::*;
use crate::base::element::with_element;
use crate::base::input::InputType::{self, Blocks, Dense};
use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::held::{ComputeType, Extras, Held, HeldInput};
use crate::tools::suite::inputs::quantized::Quantized;
use crate::tools::suite::inputs::sample::{Grid, Storage, Values, Wide};
use crate::tools::suite::oracle::{Fusion, Reference, Sums};
use crate::{Activation, Batch, BlockFormat, Complex64, ErrorKind, Gemm, Groups, MatLayout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum By {
    Rows,
    Cols,
    Inner,
}

/// Groups that are empty, first and last among them, shorter than any tile and longer than most. Some of the axis is left over.
const ENDS: [i32; 7] = [0, 3, 3, 140, 141, 163, 163];
const LEN: u64 = 168;

/// Ends that are negative, decrease, and pass the axis.
const BAD_ENDS: [i32; 7] = [i32::MAX, -5, 100, 7, i32::MIN, 169, 1 << 20];

#[derive(Clone, Copy)]
struct Grouped {
    by: By,
    a: InputType,
    b: InputType,
    /// Of A, B and D.
    storage: [Storage; 3],
    /// Whether it has a beta, and for a real type a bias for each group, an activation and an amax.
    is_fused: bool,
}

/// Some of one entry's rows and columns, if they are given, or of the only entry's.
fn part(sample: &Wide, entry: u64, rows: Option<&Range<u64>>, cols: Option<&Range<u64>>) -> Wide {
    let [count, m, n] = sample.grid.sizes;
    let (rows, cols) = (rows.cloned().unwrap_or(0..m), cols.cloned().unwrap_or(0..n));
    let grid = Grid::packed(1, rows.end - rows.start, cols.end - cols.start);
    Wide::from_fn(grid, |_, i, j| sample.get(entry.min(count - 1), rows.start + i, cols.start + j))
}

impl Grouped {
    async fn check<S: ComputeType>(self, trial: &mut Trial<'_>) -> Checked {
        let input = self.a.with(self.b);
        trial.needs(input)?;
        let (q, rng, count) = (trial.q, &mut trial.rng, ENDS.len() as u64);
        let ([m, n, k], [a_count, b_count, d_count]) = match self.by {
            By::Rows => ([LEN, 36, 96], [1, count, 1]),
            By::Cols => ([20, LEN, 96], [count, 1, 1]),
            By::Inner => ([19, 36, LEN], [1, 1, count]),
        };
        let grid = |i: usize, count, rows, cols| Grid::stored(self.storage[i], count, rows, cols);
        let mut draw = |ty, grid: Grid| match ty {
            Dense(ty) => (Wide::of(ty, grid, Values::Random, rng), None),
            Blocks(format) => {
                let quantized =
                    Quantized::new(format, grid.sizes, F32, format != BlockFormat::INT8, Values::Random, rng);
                (quantized.decoded(), Some(quantized))
            }
        };
        let ((a, coded_a), (b, coded_b)) =
            (draw(self.a, grid(0, a_count, m, k)), draw(self.b, grid(1, b_count, k, n).t()));
        let b = Wide { grid: b.grid.t(), ..b };
        let d = Wide::of(S::TYPE, grid(2, d_count, m, n), Values::Random, rng).guarded();
        let has_bias = self.is_fused && S::TYPE == F32;
        let bias = Wide::of(S::TYPE, Grid::guarded([count, m, n], [n as i64, 0, 1], 0), Values::Random, rng);
        let amax = Wide::from_fn(Grid::guarded([1, count, 1], [0, 1, 1], 0), |_, _, _| f64::NAN);
        let hold = |sample| Held::new(q, S::TYPE, sample, false);
        let held_a = HeldInput::new(q, self.a.storage(), &a, false, coded_a.as_ref())?;
        let held_b = HeldInput::new(q, self.b.storage(), &b, false, coded_b.as_ref())?;
        let (beta, activation) = (if self.is_fused { -1.0 } else { 0.0 }, has_bias.then_some(Activation::Relu));
        let (good, bad) = (q.upload(&ENDS)?, q.upload(&BAD_ENDS)?);
        let gemm = |ends| {
            let groups = [Groups::by_row_ends(ends), Groups::by_col_ends(ends), Groups::by_inner_ends(ends)];
            S::product(&held_a, &held_b, None)
                .map(|it| it.grouped(groups[self.by as usize].clone()).beta(S::narrow(beta)))
        };

        for algorithm in &trial.choose(input, &S::algorithms(&gemm(&good)?, trial.device, &mut hold(&d)?)?) {
            let run = async |ends| -> Checked<(Wide, Vec<Complex64>)> {
                let (mut extras, mut held_d) = (Extras { activation, ..Extras::default() }, hold(&d)?);
                if has_bias {
                    (extras.bias, extras.amax) = (Some(hold(&bias)?), Some(hold(&amax)?));
                }
                S::run(&S::fuse(gemm(ends)?.algorithm(algorithm), &mut extras)?, q, &mut held_d)?;
                let largest = match &extras.amax {
                    Some(held) => held.read(q).await?[amax.grid.offset as usize..][..count as usize].to_vec(),
                    None => Vec::new(),
                };
                Ok((d.updated(held_d.read(q).await?)?, largest))
            };
            let judged = async {
                // Only the guards can be judged.
                run(&bad).await?;
                let (got, largest) = run(&good).await?;
                let starts = [0].into_iter().chain(ENDS);
                for (group, range) in (0..).zip(starts.zip(ENDS).map(|(start, end)| start as u64..end as u64)) {
                    let [rows, cols, inner] =
                        [By::Rows, By::Cols, By::Inner].map(|by| (by == self.by).then_some(&range));
                    let (a, b, old) =
                        (part(&a, group, rows, inner), part(&b, group, inner, cols), part(&d, group, rows, cols));
                    let fusion = Fusion { bias: Some(part(&bias, group, rows, cols)), activation, ..Fusion::default() };
                    let product = Reference {
                        addend: self.is_fused.then_some((beta.into(), &old)),
                        fusion: has_bias.then_some(&fusion),
                        output: S::TYPE,
                        ..Reference::plain(&a, &b, Sums::by(input, algorithm))
                    };
                    let own = largest.get(group as usize..=group as usize).unwrap_or_default();
                    let verdict = product.judge(&part(&got, group, rows, cols)).and_then(|_| product.judge_amax(own));
                    verdict.map_err(|fault| fault.within(format_args!("group {group}")))?;
                }
                let rest = ENDS[ENDS.len() - 1] as u64..LEN;
                let [rows, cols] = [By::Rows, By::Cols].map(|by| (by == self.by).then_some(&rest));
                if self.by == By::Inner {
                    Ok(())
                } else {
                    same(&part(&got, 0, rows, cols).data, &part(&d, 0, rows, cols).data)
                }
            };
            judged.await.map_err(|fault| fault.within(algorithm))?;
            trial.has_run("gemm", input, algorithm);
        }
        Ok(())
    }

    fn case(self) -> Case {
        let Self { by, a, b, storage: [sa, sb, sd], is_fused } = self;
        let id = format!("gemm/grouped/{by:?}/{a},{b}/{sa:?},{sb:?},{sd:?}{}", if is_fused { "/fused" } else { "" });
        Case::new(
            Level::Full,
            id.to_lowercase(),
            async move |trial| with_element!(a.with(b).compute(), S in Field => self.check::<S>(trial).await),
        )
    }
}

/// With no sum to make, the rest of the formula still applies to the groups' rows, and to no other.
async fn without_sums(trial: &mut Trial<'_>) -> Checked {
    let (q, column) = (trial.q, MatLayout::row_major(4, 1));
    let (nan, ends, beta) = (q.full(8, f32::NAN)?, q.upload(&[1, 3])?, q.upload(&[2.0f32, 3.0])?);
    let beta = beta.view(crate::VecLayout::dense(1).packed(2))?;
    for (k, alpha) in [(0, f32::INFINITY), (2, 0.0)] {
        let (a, b) = (nan.view(MatLayout::row_major(4, k))?, nan.view(MatLayout::row_major(k, 1).packed(2))?);
        let mut d = q.full(4, 1.0f32)?;
        Gemm::new(a, b).grouped(Groups::by_row_ends(&ends)).alpha(alpha).beta(beta).run(q, d.view_mut(column)?)?;
        same(&q.read(&d).await?, &[2.0, 3.0, 3.0, 1.0])?;
    }
    // An empty group of k is zero, whatever its neighbours hold.
    let (x, ends, mut d) = (q.upload(&[f32::NAN, 3.0])?, q.upload(&[1, 1, 2])?, q.full(3, 7.0f32)?);
    let x = x.view(MatLayout::row_major(1, 2))?;
    Gemm::new(x, x.t())
        .grouped(Groups::by_inner_ends(&ends))
        .run(q, d.view_mut(MatLayout::row_major(1, 1).packed(3))?)?;
    same(&q.read(&d).await?[1..], &[0.0, 9.0])
}

/// D's rows and the experts each span more than WebGPU's default limit on a binding, so launches start within a group,
/// within a block of scales, and at later groups.
async fn far_apart(trial: &mut Trial<'_>) -> Checked {
    let (q, [m, n, k], count) = (trial.q, [LEN, 4, 8], ENDS.len() as u64);
    let a = Quantized::new(BlockFormat::E4M3_BLOCKS, [1, m, k], F32, false, Values::Integers, &mut trial.rng);
    let a = Quantized { scales: vec![1.0, -2.0], ..a }.upload(q)?;
    let (ends, weights) =
        (q.upload(&ENDS)?, Vec::from_iter((0..count * k * n).map(|_| f32::from(trial.rng.i8(-2..=2)))));
    let run = async |apart: i64, clamps: bool| {
        let experts = MatLayout::row_major(k, n).batched(count, 28 * apart);
        let rows = MatLayout::strided(m, n, apart, 1);
        let (mut b, mut d) = (q.zeros::<f32>(experts.required_len()?)?, q.zeros::<f32>(rows.required_len()?)?);
        q.write(b.view_mut(experts)?, &weights)?;
        let gemm = Gemm::new(a.view(), b.view(experts)?).grouped(Groups::by_row_ends(&ends));
        if clamps { gemm.clamp(-1e6, 1e6) } else { gemm }.run(q, d.view_mut(rows)?)?;
        q.read(d.view(rows)?).await
    };
    let near = run(4, false).await?;
    same(&run(210_000, false).await?, &near)?;
    same(&run(210_000, true).await?, &near)
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, MatLayout::row_major(2, 2));
    let (x, ends, mut d, mut sums) = (q.zeros::<f32>(12)?, q.upload(&[1, 2])?, q.full(8, 7.0f32)?, q.zeros::<f32>(2)?);
    let (single, pair, three) = (x.view(one)?, x.view(one.packed(2))?, x.view(one.packed(3))?);
    let (rows, listed) = (Groups::by_row_ends(&ends), Batch::from_views([single, single])?);
    let faults = [
        (
            Gemm::new(single, three).grouped(rows.clone()),
            "b is a batch of 3, but needs an entry for each of the 2 groups",
        ),
        (Gemm::new(pair, pair).grouped(rows.clone()), "a is a batch of 2, but all the groups share one matrix"),
        (Gemm::new(single, single).grouped(Groups::by_inner_ends(&ends)), "d is a batch of 1, but needs an entry"),
        (Gemm::new(single, listed).grouped(rows.clone()), "b lists its entries"),
        (Gemm::new(single, pair).grouped(rows).bias_gradient_per_col(&mut sums), "has no bias_gradient_per_col"),
    ];
    for (gemm, cause) in faults {
        refused(gemm.run(q, d.view_mut(one)?), ErrorKind::InvalidArgument, cause)?;
    }
    same(&q.read(&d).await?, &[7.0; 8])
}

pub(super) fn cases() -> Vec<Case> {
    use Storage::{ColAligned, RowAligned};
    let int4 = Blocks(BlockFormat::INT4.groups_of(24).expect("it is a multiple of 8"));
    let mut cases = Vec::new();
    // As a layer of experts has them, forwards and backwards.
    for (by, storage) in
        [(By::Rows, [RowAligned, ColAligned, RowAligned]), (By::Inner, [ColAligned, RowAligned, RowAligned])]
    {
        let case = Grouped { by, a: Dense(F16), b: Dense(F16), storage, is_fused: by == By::Rows }.case();
        let case = case.standing_for(format!("gemm: groups of {by:?}"));
        cases.push(if by == By::Rows { case.with_every_algorithm() } else { case });
    }
    let inputs = [F32, Bf16, E4M3, F16, F64, C32]
        .map(|ty| (ty, Dense(ty)))
        .into_iter()
        .chain([(F32, Dense(Bf16)), (Bf16, int4)]);
    for (i, (a, b)) in inputs.enumerate() {
        for (j, by) in [By::Rows, By::Cols, By::Inner].into_iter().enumerate() {
            let storage = [i + j, i + 2 * j + 1, 2 * i + j].map(|way| Storage::ALL[way % Storage::ALL.len()]);
            let case = Grouped { by, a: Dense(a), b, storage, is_fused: (i + j) % 2 == 1 }.case();
            let option =
                if b == int4 { format!("gemm: groups of {by:?} in blocks") } else { format!("gemm: groups of {by:?}") };
            cases.push(if b == int4 && by != By::Rows { case } else { case.standing_for(option) });
        }
    }
    // Quantized experts, as the kernels on matrix cores take them.
    let [mxfp4, int8, groups, blocks] =
        [BlockFormat::MXFP4, BlockFormat::INT8, BlockFormat::E4M3_GROUPS, BlockFormat::E4M3_BLOCKS].map(Blocks);
    for (i, [a, b]) in [[Dense(Bf16), mxfp4], [Dense(F16), mxfp4], [int8; 2], [groups, blocks]].into_iter().enumerate()
    {
        cases.push(Grouped { by: By::Rows, a, b, storage: [RowAligned; 3], is_fused: i % 2 == 1 }.case());
    }
    cases.push(
        Case::new(Level::Full, "gemm/grouped/far-apart", far_apart).standing_for("gemm: groups in several launches"),
    );
    cases.extend([
        Case::quick("gemm/grouped/without-sums", without_sums),
        Case::quick("gemm/grouped/refusals", refusals),
    ]);
    cases
}
