//! Products over every pair of options, each run by every algorithm that the device lists.

use fastrand::Rng;

use super::held::{Extras, Family, Held, HeldScale};
use super::oracle::{Fusion, Reference, Sums};
use super::sample::{Grid, Storage, Values, Wide, identical};
use super::{Case, Checked, Fault, Level, Trial, ensure, pairwise};
use crate::ElementType::{self, *};
use crate::base::element::with_element;
use crate::{Activation, Algorithm, Complex64, ErrorKind, Gemm, Scalar, VecLayout};

/// Alpha and beta. For a complex type, each that is not 0 or 1 gains an imaginary part.
#[derive(Clone, Copy, Debug)]
pub(super) enum Factors {
    Host(f32, f32),
    Device(f32, f32),
}

/// One product with everything that it needs.
pub(super) struct Job {
    /// Of A, B and D.
    pub types: [ElementType; 3],
    pub a: Wide,
    pub b: Wide,
    pub d: Wide,
    pub c: Option<(ElementType, Wide)>,
    /// Whether A, B and C are stored conjugated.
    pub conj: [bool; 3],
    pub factors: Factors,
    pub fusion: Fusion,
    pub bias_type: ElementType,
    pub scales_on_host: bool,
    pub has_amax: bool,
    pub is_exact: bool,
}

impl Job {
    /// `A B`, whose sums must be exact.
    pub fn exact(types: [ElementType; 3], a: Wide, b: Wide, d: Wide) -> Self {
        let (factors, fusion, bias_type) = (Factors::Host(1.0, 0.0), Fusion::default(), types[2]);
        Self {
            types,
            a,
            b,
            d,
            c: None,
            conj: [false; 3],
            factors,
            fusion,
            bias_type,
            scales_on_host: false,
            has_amax: false,
            is_exact: true,
        }
    }

    /// Runs the product by every algorithm, and judges it.
    pub fn check(self, trial: &Trial) -> Checked {
        trial.needs(self.types[0])?;
        let job = Self { d: self.d.guarded(), ..self };
        with_element!(job.types[0].compute(), S in Field => job.check_in::<S>(trial))
    }

    fn check_in<S: Family>(&self, trial: &Trial) -> Checked {
        let (q, [a_type, b_type, d_type], count) = (trial.q, self.types, self.d.grid.sizes[0]);
        let (a, b) = (Held::new(q, a_type, &self.a, self.conj[0])?, Held::new(q, b_type, &self.b, self.conj[1])?);
        let c = self.c.as_ref().map(|(ty, c)| Held::new(q, *ty, c, self.conj[2])).transpose()?;
        let (Factors::Host(alpha, beta) | Factors::Device(alpha, beta)) = self.factors;
        let [alpha, beta] =
            [alpha, beta].map(|x| S::narrow(Complex64::new(x.into(), if x == 0.0 || x == 1.0 { 0.0 } else { 0.5 })));
        let scalars = q.upload(&[S::narrow(f64::NAN), alpha, beta])?;
        let scalar = |position, value: S| match self.factors {
            Factors::Host(..) => Ok(Scalar::from(value)),
            Factors::Device(..) => scalars.view(VecLayout::dense(1).offset(position)).map(Scalar::from),
        };
        let plain = S::gemm(&a, &b, c.as_ref())?.alpha(scalar(1, alpha)?).beta(scalar(2, beta)?);

        let mut extras = Extras { activation: self.fusion.activation, ..Extras::default() };
        extras.bias = self.fusion.bias.as_ref().map(|bias| Held::new(q, self.bias_type, bias, false)).transpose()?;
        for (held, scale) in extras.scales.iter_mut().zip(&self.fusion.scales) {
            *held = match scale {
                Some(scale) if self.scales_on_host => Some(HeldScale::Host(scale.get(0, 0, 0).re)),
                Some(scale) => Some(HeldScale::Device(Held::new(q, S::TYPE, scale, false)?)),
                None => None,
            };
        }
        let amax = Wide::from_fn(Grid::guarded([1, count, 1], [0, 2, 1], 1), |_, _, _| f64::NAN).guarded();
        let mut run = |algorithm: Option<&Algorithm>| -> Checked<(Wide, Vec<Complex64>)> {
            trial.poison_scratch(algorithm.map_or(0, Algorithm::workspace))?;
            extras.amax = self.has_amax.then(|| Held::new(q, S::TYPE, &amax, false)).transpose()?;
            let mut d = Held::new(q, d_type, &self.d, false)?;
            let gemm = algorithm.into_iter().fold(S::fuse(plain.clone(), &mut extras)?, Gemm::algorithm);
            S::run(&gemm, q, &mut d).map_err(|error| match error.kind() {
                ErrorKind::Unsupported if error.to_string().contains("64-bit atomics") => {
                    Fault::Unsupported(error.to_string())
                }
                _ => error.into(),
            })?;
            let amax = extras.amax.as_ref().map(|held| amax.updated(held.read(q)?)).transpose()?;
            let amax = amax.iter().flat_map(|amax| (0..count).map(|entry| amax.get(0, entry, 0))).collect();
            Ok((self.d.map(|value| d_type.round(value)).updated(d.read(q)?)?, amax))
        };

        let algorithms = S::algorithms(&plain, trial.device, &mut Held::new(q, d_type, &self.d, false)?)?;
        ensure!(!algorithms.is_empty(), "no algorithm is listed");
        let addend =
            (beta.widen() != Complex64::ZERO).then_some((beta.widen(), self.c.as_ref().map_or(&self.d, |c| &c.1)));
        let Fusion { scales, bias, activation } = &self.fusion;
        let fusion =
            (scales.iter().any(Option::is_some) || bias.is_some() || activation.is_some()).then_some(&self.fusion);
        let mut judged: Option<(Sums, Wide)> = None;
        for (rank, algorithm) in algorithms.iter().enumerate() {
            let sums = if self.is_exact { Sums::Exact } else { Sums::of(a_type, algorithm.uses_matrix_cores()) };
            let product =
                Reference { a: &self.a, b: &self.b, alpha: alpha.widen(), addend, fusion, output: d_type, sums };
            let verdict = run(Some(algorithm)).and_then(|(d, amax)| {
                // The same bits need no second judgement.
                if !judged.as_ref().is_some_and(|seen| seen.0 == sums && identical(&seen.1.data, &d.data, "").is_ok()) {
                    product.judge(&d)?;
                }
                product.judge_amax(&amax)?;
                // The default must be the first listed, so its repeat goes unpinned.
                if rank == 0 || !self.is_exact {
                    identical(&d.data, &run(Some(algorithm).filter(|_| rank > 0))?.0.data, "a second run")?;
                }
                judged = Some((sums, d));
                Ok(())
            });
            verdict.map_err(|fault| fault.within(algorithm))?;
        }
        Ok(())
    }
}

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
enum Scales {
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
struct Spec {
    /// Of A, B and D.
    types: [ElementType; 3],
    size: [u64; 3],
    storage: [Storage; 3],
    batching: Batching,
    factors: Factors,
    values: Values,
    separate_c: bool,
    scales: Scales,
    bias: Bias,
    activation: Option<Activation>,
    /// For a real type. A complex one, which has none of the last four, takes them as its conjugations.
    amax: bool,
}

impl Spec {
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
            Factors::Host(alpha, beta) => format!("host,{alpha},{beta}"),
            Factors::Device(alpha, beta) => format!("device,{alpha},{beta}"),
        };
        let terms = [
            (self.separate_c, "c".to_owned()),
            (*scales != Scales::None, format!("scales-{scales:?}")),
            (*bias != Bias::None, format!("bias-{bias:?}")),
            (self.activation.is_some(), format!("{:?}", self.activation.unwrap_or(Activation::Relu))),
            (self.amax, "amax".to_owned()),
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
        let (Factors::Host(_, beta) | Factors::Device(_, beta)) = self.factors;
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
            ..Job::exact(self.types, a, b, d)
        };
        if a_type.is_complex() {
            return job;
        }
        let batch =
            if self.scales == Scales::Host || self.batching == Batching::SharedA { 0 } else { 2 * (m + n) as i64 };
        let spread = |row, col| Grid::guarded([count, m, n], [batch, row, col], 1);
        job.fusion.bias = (self.bias != Bias::None).then(|| {
            Wide::of(a_type, if self.bias == Bias::Rows { spread(1, 0) } else { spread(0, 2) }, self.values, rng)
        });
        let strides = match self.scales {
            Scales::Rows => [(1, 0), (0, 1), (0, 1), (2, 0)],
            Scales::Cols => [(-1, 0), (0, 0), (0, 0), (0, 1)],
            _ => [(0, 0); 4],
        };
        let mut factor = || if is_exact { [0.5, 1.0, -2.0][rng.usize(..3)] } else { f64::from(0.5 + rng.f32()) };
        job.fusion.scales = strides.map(|(row, col)| {
            (self.scales != Scales::None).then(|| Wide::from_fn(spread(row, col), |_, _, _| factor()))
        });
        job.fusion.activation = self.activation;
        Job { scales_on_host: self.scales == Scales::Host, has_amax: self.amax, ..job }
    }

    fn case(self, level: Level) -> Case {
        Case::new(level, self.id(), move |trial| {
            if self.size[0] > 2000 {
                trial.needs_hardware()?;
            }
            self.job(&mut trial.rng).check(trial)
        })
    }
}

pub(super) fn cases() -> Vec<Case> {
    const INPUTS: [[ElementType; 2]; 10] = [
        [F32; 2],
        [F64; 2],
        [C32; 2],
        [C64; 2],
        [F16; 2],
        [Bf16; 2],
        [E4M3, E5M2],
        [E5M2, E4M3Fnuz],
        [E4M3Fnuz, E5M2Fnuz],
        [E5M2Fnuz, E4M3],
    ];
    const OUTPUTS: [ElementType; 7] = [F32, F16, Bf16, E4M3, E5M2, E4M3Fnuz, E5M2Fnuz];
    // Whole tiles; ragged in runs of four; ragged anyhow; smaller than any tile; one line; deep enough to split.
    const SIZES: [[u64; 3]; 6] =
        [[128, 128, 128], [132, 68, 76], [67, 133, 69], [3, 5, 2], [1, 67, 130], [12, 8, 1001]];
    const BATCHINGS: [Batching; 5] =
        [Batching::Single, Batching::Strided, Batching::SharedA, Batching::SharedB, Batching::Listed];
    const FACTORS: [Factors; 4] =
        [Factors::Host(1.0, 0.0), Factors::Host(-1.5, 0.5), Factors::Device(2.0, -1.0), Factors::Device(0.25, 0.0)];
    const SCALES: [Scales; 5] = [Scales::None, Scales::Host, Scales::Device, Scales::Rows, Scales::Cols];
    const ACTIVATIONS: [Option<Activation>; 4] =
        [None, Some(Activation::Relu), Some(Activation::Gelu), Some(Activation::Silu)];
    let ways = Storage::ALL.len();

    let sizes = [
        INPUTS.len(),
        OUTPUTS.len(),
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
            let [a_type, b_type] = INPUTS[inputs];
            Spec {
                types: [a_type, b_type, if a_type.compute() == F32 { OUTPUTS[output] } else { a_type }],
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
            }
        };
    let mut cases: Vec<_> = pairwise::rows(sizes).into_iter().map(|(level, row)| spec(row).case(level)).collect();

    // Pairs seldom leave the epilogue plain, and narrow outputs hide small errors in the sums.
    let plain = |ty: ElementType, size, [a, b]: [usize; 2]| Spec {
        types: [ty, ty, ty.compute()],
        size,
        storage: [a, b, 0].map(|way| Storage::ALL[way]),
        ..spec([0; 14])
    };
    for (i, &ty) in ElementType::ALL.iter().enumerate() {
        cases.push(plain(ty, [36, 40, 200], [i % 2, i / 2 % 2]).case(Level::Full));
    }
    cases.extend(
        [F32, F16].map(|ty| {
            Spec { types: [ty; 3], factors: FACTORS[1], ..plain(ty, [36, 40, 200], [0, 1]) }.case(Level::Quick)
        }),
    );
    // Bands of tiles show only on tall results, and races only with many workgroups in flight.
    cases.extend([F32, F16].map(|ty| plain(ty, [1170, 136, 9], [0, 1]).case(Level::Full)));
    let large = [(F32, 0), (F32, 3), (F16, 0), (F16, 1), (F16, 2), (F16, 3), (Bf16, 1), (E4M3, 1), (F64, 2), (C32, 0)];
    cases.extend(large.map(|(ty, ways)| plain(ty, [2200, 1028, 600], [ways / 2, ways % 2]).case(Level::Full)));
    cases
}
