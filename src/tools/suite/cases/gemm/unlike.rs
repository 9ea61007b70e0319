//! Products of unlike inputs: two float types, or block formats.

use fastrand::Rng;

use super::job::{Coefficients, Job, poisoned};
use crate::ElementType::*;
use crate::base::input::InputType::{self, Blocks, Dense};
use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::quantized::{self, Quantized};
use crate::tools::suite::inputs::sample::{Grid, Storage, Values, Wide};
use crate::{Activation, BlockFormat, Blocked, DynBuffer, ErrorKind, Gemm, MatLayout, bf16};

#[derive(Clone, Copy)]
pub(super) struct Unlike {
    pub inputs: [InputType; 2],
    pub size: [u64; 3],
    pub values: Values,
    /// Chooses the storage, the batching, the types of D and of the scales, and whether there is an epilogue.
    pub turn: usize,
    /// Whether both inputs are aligned and lie along k whatever the turn, as the fast kernels need.
    pub is_aligned: bool,
    /// As a [`Job`] has it.
    pub leaves_out: &'static [&'static str],
}

/// `A B` into NaN, where B is given as n by k.
pub(super) fn of_blocks(inputs: [Quantized; 2]) -> Job {
    let [a, b]: [Wide; 2] = inputs.each_ref().map(Quantized::decoded);
    let d = poisoned(F32, Grid::stored(Storage::RowAligned, a.grid.sizes[0], a.grid.sizes[1], b.grid.sizes[1]));
    Job { quantized: inputs.map(Some), ..Job::exact([F32; 3], a, Wide { grid: b.grid.t(), ..b }, d) }
}

impl Unlike {
    fn job(self, rng: &mut Rng) -> Job {
        let (Self { size: [m, n, k], values, turn, .. }, count) = (self, [1, 3, 3, 3][self.turn % 4]);
        let stored = |way: usize, rows, cols| Grid {
            shuffled: turn % 4 == 3,
            ..Grid::stored(Storage::ALL[way % Storage::ALL.len()], count, rows, cols)
        };
        let mut input = |side: usize, rows| match self.inputs[side] {
            Dense(ty) => {
                let way = if self.is_aligned { 0 } else { turn + side * (turn / 2) };
                (ty, Wide::of(ty, stored(way, rows, k), values, rng), None)
            }
            Blocks(format) => {
                let entries = if turn % 4 == 2 && side == 1 { 1 } else { count };
                let scale_type = [F32, F16, Bf16][(turn + side) % 3];
                let sample = Quantized::new(format, [entries, rows, k], scale_type, turn % 3 != 1, values, rng);
                let Wide { grid, data } = sample.decoded();
                let grid = if entries == count { grid } else { Grid { sizes: [count, rows, k], ..grid.broadcast() } };
                (F32, Wide { grid, data }, Some(sample))
            }
        };
        let ((a_type, a, coded_a), (b_type, b, coded_b)) = (input(0, m), input(1, n));
        let (d_type, d_grid) = ([F32, Bf16][turn / 2 % 2], stored(turn / 3, m, n));
        let (b, d) = (Wide { grid: b.grid.t(), ..b }, Wide::of(d_type, d_grid, values, rng));
        let plain = Job::exact([a_type, b_type, d_type], a, b, d);
        let mut job = Job { quantized: [coded_a, coded_b], is_exact: values == Values::Integers, ..plain };
        job.leaves_out = self.leaves_out;
        if turn % 2 == 1 {
            job.fusion.bias = Some(Wide::of(d_type, Grid::guarded([count, m, n], [0, 0, 1], 0), values, rng));
            job.fusion.activation = Some(Activation::Relu);
            (job.factors, job.has_amax) = (Coefficients::Device(0.5, -1.0), true);
        }
        job
    }

    pub fn case(self) -> Case {
        let Self { inputs: [a, b], size: [m, n, k], values, turn, .. } = self;
        let id = format!("gemm/unlike/{a},{b}/{m}x{n}x{k}/{values:?}/{turn}").to_lowercase();
        Case::new(Level::Full, id, async move |trial| self.job(&mut trial.rng).check(trial).await)
    }
}

/// Row i of A picks code i out of each row of B, and each row of B has another scale.
async fn every_code(trial: &mut Trial<'_>, format: BlockFormat) -> Checked {
    let blocks = quantized::Blocks::of(format);
    let finite =
        Vec::from_iter((0..=u8::MAX >> (8 - blocks.codes.bits())).filter(|&it| blocks.codes.value(it).is_finite()));
    let (n, k) = (5, finite.len().next_multiple_of(32) as u64);
    let mut b = Quantized::new(format, [1, n, k], F32, true, Values::Integers, &mut trial.rng);
    b.codes = finite.iter().copied().cycle().take(b.codes.len()).collect();
    let a = Wide::from_fn(Grid::stored(Storage::RowAligned, 1, k, k), |_, i, j| f64::from(i == j));
    let Wide { grid, data } = b.decoded();
    let d = poisoned(F32, Grid::stored(Storage::RowAligned, 1, k, n));
    Job { quantized: [None, Some(b)], ..Job::exact([F32; 3], a, Wide { grid: grid.t(), data }, d) }.check(trial).await
}

/// Every exponent meets its opposite, so each scale's range counts but no product leaves that of f32.
async fn every_exponent(trial: &mut Trial<'_>) -> Checked {
    let mut input = |sign: i32| Quantized {
        scales: (0..2 * 255).map(|block| 2f64.powi(sign * (block % 255 - 127))).collect(),
        ..Quantized::new(BlockFormat::MXFP4, [1, 2, 32 * 255], F32, true, Values::Integers, &mut trial.rng)
    };
    let [a, mut b] = [input(1), input(-1)];
    b.scales[255 + 77] = f64::NAN;
    of_blocks([a, b]).check(trial).await
}

/// The running sum passes 2²⁴ and comes back, which f32 would not survive.
async fn exact_integers(trial: &mut Trial<'_>, k: u64) -> Checked {
    let mut input =
        |rows| Quantized::new(BlockFormat::INT8, [1, rows, k], F32, false, Values::Integers, &mut trial.rng);
    let [mut a, mut b] = [input(5), input(7)];
    a.codes.iter_mut().for_each(|code| *code = trial.rng.u8(100..128));
    for (at, code) in (0..).zip(&mut b.codes) {
        *code = (trial.rng.i8(100..=127) * if at % k < k / 2 { 1 } else { -1 }).cast_unsigned();
    }
    of_blocks([a, b]).check(trial).await
}

/// The sum is 2³² or more, so it is right only if k is split.
async fn deepest_integers(trial: &mut Trial<'_>, zero_point: Option<u8>, k: u64) -> Checked {
    let input = Quantized {
        codes: vec![0x80; k as usize],
        zero_points: zero_point.map(|zero| vec![zero]),
        ..Quantized::new(BlockFormat::INT8, [1, 1, k], F32, false, Values::Integers, &mut trial.rng)
    };
    Job { is_exact: false, ..of_blocks([input.clone(), input]) }.check(trial).await
}

async fn run_time_types(trial: &mut Trial<'_>) -> Checked {
    let (q, square) = (trial.q, MatLayout::row_major(2, 2));
    let (x, mut y) = (q.upload(&[1.0f32, 2.0, 3.0, 4.0])?, q.zeros::<f32>(4)?);
    // Each holds 1, 2, 0 and -1, after a byte that leaves them unaligned.
    let tensors: [(_, &[u8]); 2] =
        [("BF16", &[9, 0x80, 0x3f, 0, 0x40, 0, 0, 0x80, 0xbf]), ("F8_E4M3", &[9, 0x38, 0x40, 0, 0xb8])];
    for (name, bytes) in tensors {
        let w = DynBuffer::upload(q, name.parse()?, &bytes[1..])?;
        same(&w.read(q).await?, &bytes[1..])?;
        Gemm::new(x.view(square)?, w.view(square)?.t()).run(q, y.view_mut(square)?)?;
        same(&q.read(&y).await?, &[5.0, -2.0, 11.0, -4.0])?;
        q.dequantize(w.view(square)?.t(), y.view_mut(square)?)?;
        same(&q.read(&y).await?, &[1.0, 0.0, 2.0, -1.0])?;
        refused(w.typed::<f32>(), ErrorKind::InvalidArgument, ", not f32")?;
    }
    let ids = DynBuffer::upload(q, "I8".parse()?, &[1, 255, 3])?;
    same(&q.read(ids.typed::<i8>()?).await?, &[1, -1, 3])?;
    refused(ids.view(MatLayout::row_major(1, 3)), ErrorKind::InvalidArgument, "holds i8")?;
    refused(DynBuffer::upload(q, Bf16, &[0; 3]), ErrorKind::InvalidArgument, "3 bytes are not a whole number").map(drop)
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    use BlockFormat as Format;
    let (q, bytes) = (trial.q, |len| trial.q.zeros::<u8>(len));
    let parts =
        |format, shape: &[u64], codes, scales| Blocked::from_parts(format, shape, bytes(codes)?, bytes(scales)?);
    let w = parts(Format::MXFP4, &[32, 32], 512, 32)?;
    let (x, mut d, square) = (q.zeros::<bf16>(1024)?, q.full(1024, 7.0f32)?, MatLayout::row_major(32, 32));
    let x = x.view(square)?;
    let faults = [
        (parts(Format::MXFP4, &[2, 40], 40, 4).map(drop), "a row has 40 values, but mxfp4 needs a multiple of 32"),
        (parts(Format::MXFP4, &[2, 64], 128, 4).map(drop), "there are 128 codes, but 1 of 2x32 are needed"),
        (parts(Format::MXFP8, &[3, 2, 64], 384, 4).map(drop), "there are 4 scales, but 3 of 2x2 are needed"),
        (parts(Format::INT4, &[2, 64], 64, 2).map(drop), "scales are u8, but must be f32 or f16 or bf16"),
        (parts(Format::MXFP4, &[64], 32, 2).map(drop), "[rows, cols]"),
        (parts(Format::MXFP4, &[u64::MAX, 64], 32, 2).map(drop), "overflow"),
        (parts(Format::MXFP4, &[1, 32], 16, 1)?.with_zero_points(bytes(1)?).map(drop), "mxfp4 has no zero points"),
        (parts(Format::NVFP4, &[1, 32], 16, 2)?.with_tensor_scale(q.zeros::<f32>(2)?).map(drop), "2 tensor scales"),
        (Gemm::new(x, w.view()).run(q, d.view_mut(square)?), "the blocks of b (mxfp4) do not lie along k"),
        (Gemm::new(w.view().t(), x).run(q, d.view_mut(square)?), "the blocks of a (mxfp4) do not lie along k"),
        (Gemm::new(x, x).c(w.view()).run(q, d.view_mut(square)?), "c is in a block format"),
        (Gemm::new(x.block(.., ..16)?, w.view().t()).run(q, d.view_mut(square)?), "a is 32x16 but b is 32x32"),
        (q.dequantize(w.view(), d.view_mut(MatLayout::row_major(32, 16))?), "x is 1 of 32x32 but y is 1 of 32x16"),
    ];
    faults
        .into_iter()
        .try_for_each(|(outcome, cause)| refused(outcome, ErrorKind::InvalidArgument, cause).map(drop))?;
    same(&q.read(&d).await?, &[7.0; 1024])
}

pub(super) fn cases() -> Vec<Case> {
    let grouped = |format: BlockFormat, width| format.groups_of(width).expect("it is a multiple of 8");
    let named = BlockFormat::NAMED.map(|(_, format)| format);
    let formats = [&named[..], &[grouped(BlockFormat::INT4, 24), grouped(BlockFormat::INT8, 64)]].concat();
    let floats = [F32, Bf16, F16, E4M3, E5M2Fnuz];
    let mut pairs = Vec::new();
    for (i, &format) in formats.iter().enumerate() {
        let (it, float, next) =
            (Blocks(format), |j: usize| Dense(floats[(i + j) % 5]), formats[(i + 3) % formats.len()]);
        pairs.extend([[float(0), it], [it, float(1)], [it, it], [it, Blocks(next)], [float(2), it]]);
    }
    pairs.extend(floats.iter().flat_map(|&a| floats.iter().filter(move |&&b| a != b).map(move |&b| [a, b].map(Dense))));

    // One row; ragged tiles across two blocks of rows; deep enough to split; rows that end within a run; no k; no rows.
    const SIZES: [[u64; 3]; 7] =
        [[1, 68, 288], [19, 133, 200], [6, 36, 1056], [5, 9, 139], [130, 8, 72], [3, 4, 0], [0, 4, 32]];
    let unlike = |(turn, inputs): (usize, [InputType; 2])| {
        let [m, n, k] = SIZES[turn % SIZES.len()];
        let fits = |k| inputs.iter().filter_map(|input| input.format()).all(|format| format.scale_shape(1, k).is_ok());
        let size = [m, n, if fits(k) { k } else { k.next_multiple_of(32) }];
        Unlike {
            inputs,
            size,
            values: [Values::Random, Values::Integers][turn / 3 % 2],
            turn,
            is_aligned: false,
            leaves_out: &[],
        }
    };
    let mut cases = Vec::from_iter(pairs.into_iter().enumerate().map(unlike).map(Unlike::case));

    let usual =
        |inputs, size, turn| Unlike { inputs, size, values: Values::Random, turn, is_aligned: false, leaves_out: &[] };
    let for_variants = [
        usual([Dense(Bf16), Blocks(BlockFormat::INT4)], [19, 36, 712], 15),
        usual([Dense(F32), Dense(Bf16)], [19, 36, 200], 0),
    ];
    // Several of one code share a kernel.
    let for_codes = [BlockFormat::NVFP4, BlockFormat::E4M3_BLOCKS, BlockFormat::MXFP8_E5M2, BlockFormat::Q8_0];
    cases.push(for_variants[0].case().standing_for("gemm: block formats in runs"));
    cases.push(for_variants[1].case().standing_for("gemm: unlike floats"));
    for format in named {
        let case = Case::new(Level::Full, format!("gemm/unlike/{format}/every-code"), async move |trial| {
            every_code(trial, format).await
        });
        cases.push(if for_codes.contains(&format) { case.standing_for(format!("gemm: {format}")) } else { case });
    }
    cases.extend([
        Case::quick("gemm/unlike/mxfp4/every-exponent", every_exponent),
        Case::quick("gemm/unlike/int8/exact", async |trial| exact_integers(trial, 8000).await),
        Case::new(Level::Full, "gemm/unlike/int8/exact-and-ragged", async |trial| exact_integers(trial, 8001).await),
        Case::new(Level::Full, "gemm/unlike/int8/past-i32", async |trial| {
            deepest_integers(trial, None, 1 << 18).await?;
            deepest_integers(trial, Some(127), 70_000).await
        }),
        Case::quick("gemm/unlike/run-time-types", run_time_types),
        Case::quick("gemm/unlike/refusals", refusals),
    ]);
    cases
}
