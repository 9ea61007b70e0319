//! Products over every pair of options, each run by every algorithm that the device lists.

use std::fmt::Debug;

use fastrand::Rng;

use super::job::{Coefficients, Job};
use crate::ElementType::{self, *};
use crate::tools::suite::harness::{Case, Level, pairwise};
use crate::tools::suite::inputs::sample::{Grid, Storage, Values, Wide};
use crate::{Activation, Summation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Batching {
    Single,
    Strided,
    SharedA,
    SharedB,
    /// Pointer arrays.
    Listed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ScaleKind {
    None,
    Host,
    Device,
    /// Vectors, with D's per row or per column.
    Rows,
    Cols,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bias {
    None,
    Rows,
    Cols,
}

#[derive(Clone, Copy, Debug)]
struct GemmCase {
    /// Of A, B and D.
    types: [ElementType; 3],
    size: [u64; 3],
    storage: [Storage; 3],
    batching: Batching,
    factors: Coefficients,
    values: Values,
    separate_c: bool,
    scales: ScaleKind,
    bias: Bias,
    activation: Option<Activation>,
    /// For a real type. A complex one, which has none of the last four, takes them as its conjugations.
    amax: bool,
    summation: Summation,
}

impl GemmCase {
    fn id(&self) -> String {
        let Self {
            types: [ta, tb, td],
            size: [m, n, k],
            storage: [a, b, d],
            batching,
            factors,
            values,
            scales,
            bias,
            ..
        } = self;
        let factors = match factors {
            Coefficients::Host(alpha, beta) => format!("host,{alpha},{beta}"),
            Coefficients::Device(alpha, beta) => format!("device,{alpha},{beta}"),
        };
        let terms = [
            (self.separate_c, "c".to_owned()),
            (*scales != ScaleKind::None, format!("scales-{scales:?}")),
            (*bias != Bias::None, format!("bias-{bias:?}")),
            (self.activation.is_some(), format!("{:?}", self.activation.unwrap_or(Activation::Relu))),
            (self.amax, "amax".to_owned()),
            (self.summation == Summation::Short, "short-sums".to_owned()),
        ];
        let mut terms: Vec<_> = terms.into_iter().filter(|term| term.0).map(|term| format!("/{}", term.1)).collect();
        if ta.is_complex() {
            terms.splice(
                usize::from(self.separate_c)..,
                [format!("/conj-{}", self.conj().map(|conj| u8::from(conj).to_string()).concat())],
            );
        }
        format!("gemm/{ta},{tb},{td}/{m}x{n}x{k}/{a:?},{b:?},{d:?}/{batching:?}/{factors}/{values:?}{}", terms.concat())
            .to_lowercase()
    }

    fn conj(&self) -> [bool; 3] {
        [self.amax, self.bias == Bias::None, self.activation.is_some()].map(|conj| conj && self.types[0].is_complex())
    }

    fn job(&self, rng: &mut Rng) -> Job {
        let ([m, n, k], [a_type, b_type, d_type]) = (self.size, self.types);
        let count = if self.batching == Batching::Single { 1 } else { 3 };
        let grid = |storage, rows, cols| Grid {
            shuffled: self.batching == Batching::Listed,
            ..Grid::stored(storage, count, rows, cols)
        };
        let input = |storage, rows, cols, shared_in| {
            if self.batching == shared_in { grid(storage, rows, cols).broadcast() } else { grid(storage, rows, cols) }
        };
        let (Coefficients::Host(_, beta) | Coefficients::Device(_, beta)) = self.factors;
        let old = if beta == 0.0 { Values::Poison } else { self.values };
        let a = Wide::of(a_type, input(self.storage[0], m, k, Batching::SharedA), self.values, rng);
        let b = Wide::of(b_type, input(self.storage[1], k, n, Batching::SharedB), self.values, rng);
        let d = Wide::of(d_type, grid(self.storage[2], m, n), if self.separate_c { Values::Poison } else { old }, rng);
        // C and the bias take other types than D where they can.
        let c = self.separate_c.then(|| (b_type, Wide::of(b_type, grid(self.storage[0], m, n), old, rng)));
        let is_exact = self.values == Values::Integers;
        let mut job = Job {
            c,
            conj: self.conj(),
            factors: self.factors,
            bias_type: a_type,
            is_exact,
            summation: self.summation,
            ..Job::exact(self.types, a, b, d)
        };
        if a_type.is_complex() {
            return job;
        }
        let batch =
            if self.scales == ScaleKind::Host || self.batching == Batching::SharedA { 0 } else { 2 * (m + n) as i64 };
        let spread = |row, col| Grid::guarded([count, m, n], [batch, row, col], 1);
        job.fusion.bias = (self.bias != Bias::None).then(|| {
            Wide::of(a_type, if self.bias == Bias::Rows { spread(1, 0) } else { spread(0, 2) }, self.values, rng)
        });
        let strides = match self.scales {
            ScaleKind::Rows => [(1, 0), (0, 1), (0, 1), (2, 0)],
            ScaleKind::Cols => [(-1, 0), (0, 0), (0, 0), (0, 1)],
            _ => [(0, 0); 4],
        };
        let mut factor = || if is_exact { [0.5, 1.0, -2.0][rng.usize(..3)] } else { f64::from(0.5 + rng.f32()) };
        job.fusion.scales = strides.map(|(row, col)| {
            (self.scales != ScaleKind::None).then(|| Wide::from_fn(spread(row, col), |_, _, _| factor()))
        });
        job.fusion.activation = self.activation;
        Job { scales_on_host: self.scales == ScaleKind::Host, has_amax: self.amax, ..job }
    }

    fn covering(self, level: Level) -> Case {
        let ([a, b, d], conj) = (&self.storage, self.conj());
        let mut options: Vec<(_, &dyn Debug)> = vec![
            ("size", &self.size),
            ("a", a),
            ("b", b),
            ("d", d),
            ("batching", &self.batching),
            ("coefficients", &self.factors),
            ("values", &self.values),
            ("separate c", &self.separate_c),
        ];
        // Only what reaches the call counts. C is conjugated only if there is one.
        let conj_c = conj[2] && self.separate_c;
        if self.types[0].is_complex() {
            options.extend([("conj a", &conj[0] as _), ("conj b", &conj[1] as _), ("conj c", &conj_c as _)]);
        } else {
            options.extend([
                ("output", &self.types[2] as _),
                ("scales", &self.scales as _),
                ("bias", &self.bias as _),
                ("activation", &self.activation as _),
                ("amax", &self.amax as _),
            ]);
        }
        self.case(level).covering(self.types[0], &options)
    }

    fn case(self, level: Level) -> Case {
        Case::new(level, self.id(), async move |trial| {
            if self.size[0] > 2000 {
                trial.needs_hardware()?;
            }
            self.job(&mut trial.rng).check(trial).await
        })
    }
}

pub(super) fn cases() -> Vec<Case> {
    let of_kind =
        |is_wanted: fn(&ElementType) -> bool| Vec::from_iter(ElementType::ALL.iter().copied().filter(is_wanted));
    let (fp8, outputs) = (of_kind(|ty| ty.is_fp8()), of_kind(|ty| ty.compute() == F32));
    // Each FP8 type meets the next.
    let mixed = (0..fp8.len()).map(|i| [fp8[i], fp8[(i + 1) % fp8.len()]]);
    let pairs = Vec::from_iter(of_kind(|ty| !ty.is_fp8()).into_iter().map(|ty| [ty; 2]).chain(mixed));
    // Whole tiles; ragged in runs of four; ragged anyhow; smaller than any tile; one line; deep enough to split.
    const SIZES: [[u64; 3]; 6] =
        [[128, 128, 128], [132, 68, 76], [67, 133, 69], [3, 5, 2], [1, 67, 130], [12, 8, 1001]];
    const BATCHINGS: [Batching; 5] =
        [Batching::Single, Batching::Strided, Batching::SharedA, Batching::SharedB, Batching::Listed];
    const FACTORS: [Coefficients; 4] = [
        Coefficients::Host(1.0, 0.0),
        Coefficients::Host(-1.5, 0.5),
        Coefficients::Device(2.0, -1.0),
        Coefficients::Device(0.25, 0.0),
    ];
    const SCALES: [ScaleKind; 5] =
        [ScaleKind::None, ScaleKind::Host, ScaleKind::Device, ScaleKind::Rows, ScaleKind::Cols];
    const ACTIVATIONS: [Option<Activation>; 4] =
        [None, Some(Activation::Relu), Some(Activation::Gelu), Some(Activation::Silu)];
    let ways = Storage::ALL.len();

    let sizes = [
        pairs.len(),
        outputs.len(),
        SIZES.len(),
        ways,
        ways,
        ways,
        BATCHINGS.len(),
        FACTORS.len(),
        2,
        2,
        SCALES.len(),
        3,
        ACTIVATIONS.len(),
        2,
    ];
    let spec =
        |[inputs, output, size, a, b, d, batching, factors, values, c, scales, bias, activation, amax]: [usize; 14]| {
            let [a_type, b_type] = pairs[inputs];
            GemmCase {
                types: [a_type, b_type, if a_type.compute() == F32 { outputs[output] } else { a_type }],
                size: SIZES[size],
                storage: [a, b, d].map(|way| Storage::ALL[way]),
                batching: BATCHINGS[batching],
                factors: FACTORS[factors],
                values: [Values::Random, Values::Integers][values],
                separate_c: c == 1,
                scales: SCALES[scales],
                bias: [Bias::None, Bias::Rows, Bias::Cols][bias],
                activation: ACTIVATIONS[activation],
                amax: amax == 1,
                summation: Summation::Full,
            }
        };
    let mut cases: Vec<_> = pairwise::rows(sizes).into_iter().map(|(level, row)| spec(row).covering(level)).collect();

    // Pairs seldom leave the epilogue plain, and narrow outputs hide small errors in the sums.
    let plain = |ty: ElementType, size, [a, b]: [usize; 2]| GemmCase {
        types: [ty, ty, ty.compute()],
        size,
        storage: [a, b, 0].map(|way| Storage::ALL[way]),
        ..spec([0; 14])
    };
    for (i, &ty) in ElementType::ALL.iter().enumerate() {
        cases.push(plain(ty, [36, 40, 200], [i % 2, i / 2 % 2]).case(Level::Full));
    }
    cases.extend([F32, F16].map(|ty| {
        GemmCase { types: [ty; 3], factors: FACTORS[1], ..plain(ty, [36, 40, 200], [0, 1]) }.case(Level::Quick)
    }));
    // The products of one of these share their types and storage, so each variant is compiled once. The storage changes
    // with the type. That of f32 is the one that the cases in `faults` have.
    const WAYS: [[usize; 2]; 7] = [[0, 0], [1, 1], [2, 3], [0, 1], [0, 1], [1, 0], [0, 1]];
    for (i, &ty) in ElementType::ALL.iter().enumerate() {
        let deep = GemmCase { types: [ty; 3], ..plain(ty, SIZES[5], WAYS[i % WAYS.len()]) };
        let fused = GemmCase {
            size: SIZES[1],
            batching: BATCHINGS[i % 4 + 1],
            factors: FACTORS[2],
            values: Values::Integers,
            separate_c: true,
            scales: SCALES[3 + i % 2],
            bias: [Bias::Cols, Bias::Rows][i % 2],
            activation: ACTIVATIONS[1 + i % 3],
            // A device with f64 may lack the atomics for its amax.
            amax: ty != F64,
            ..deep
        };
        let case = Case::new(Level::Full, format!("gemm/{ty}/variants"), async move |trial| {
            deep.job(&mut trial.rng).check(trial).await?;
            fused.job(&mut trial.rng).check(trial).await
        });
        cases.push(case.standing_for(format!("gemm: every variant for {ty}")).with_every_algorithm());
    }
    // What a vendor's library takes in one pass: strided batches, with scalars on the host and a C of D's type.
    for (i, ty) in [F32, F16, Bf16, F64, E4M3Fnuz, E4M3].into_iter().enumerate() {
        let batch = |way: usize| GemmCase {
            types: [ty, ty, if ty.is_fp8() { F16 } else { ty }],
            // C is stored as A is.
            storage: [way % 2, way / 2, if way == 0 { 0 } else { (i + way) % 2 }].map(|way| Storage::ALL[way]),
            batching: BATCHINGS[1 + way % 3],
            // An alpha that is no power of two shows a sum that was rounded before it.
            factors: Coefficients::Host(-0.75, if ty.is_narrow() && way < 3 { 0.0 } else { 1.0 }),
            separate_c: way == 0 && !ty.is_narrow(),
            ..plain(ty, [20, 24, 40], [0, 0])
        };
        cases.push(batch(0).case(Level::Full).standing_for(format!("gemm: a plain batch of {ty}")));
        cases.extend((1..4).map(|way| batch(way).case(Level::Full)));
    }
    // Short sums are still exact on small integers.
    let short =
        |types, values| GemmCase { types, values, summation: Summation::Short, ..plain(E4M3, [36, 40, 300], [0, 1]) };
    cases.push(short([E4M3, E4M3, F32], Values::Random).case(Level::Full).standing_for("gemm: short sums".to_owned()));
    cases.extend(
        [[E4M3, E5M2, F32], [E5M2, E4M3, F32], [E5M2, E5M2, F32]]
            .map(|types| short(types, Values::Integers).case(Level::Full)),
    );
    // More tiles than run at once, which a workgroup that takes one after another must keep apart.
    let layer = |types, values, activation, summation| GemmCase {
        types,
        batching: Batching::SharedB,
        values,
        scales: ScaleKind::Rows,
        bias: Bias::Cols,
        activation: Some(activation),
        amax: true,
        summation,
        ..plain(F16, [2010, 772, 330], [0, 1])
    };
    let layers = [
        layer([F16, F16, F32], Values::Random, Activation::Gelu, Summation::Full),
        layer([E4M3, E5M2, Bf16], Values::Integers, Activation::Relu, Summation::Short),
    ];
    cases.extend(layers.map(|layer| layer.case(Level::Full)));
    // Bands of tiles show only on tall results, and races only with many workgroups in flight.
    cases.extend([F32, F16].map(|ty| plain(ty, [1170, 136, 9], [0, 1]).case(Level::Full)));
    let large = [(F32, 0), (F32, 3), (F16, 0), (F16, 1), (F16, 2), (F16, 3), (Bf16, 1), (E4M3, 1), (F64, 2), (C32, 0)];
    cases.extend(large.map(|(ty, ways)| plain(ty, [2200, 1028, 600], [ways / 2, ways % 2]).case(Level::Full)));
    cases
}
