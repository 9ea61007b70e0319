//! One product, run by each algorithm and judged.

use crate::ElementType;
use crate::base::element::with_element;
use crate::base::input::InputType;
use crate::tools::suite::checked::{Checked, Fault, ensure, identical};
use crate::tools::suite::harness::Trial;
use crate::tools::suite::inputs::held::{ComputeType, Extras, Held, HeldInput, HeldScale};
use crate::tools::suite::inputs::quantized::Quantized;
use crate::tools::suite::inputs::sample::{Grid, Storage, Wide};
use crate::tools::suite::oracle::{Fusion, Reference, Sums};
use crate::{Algorithm, Complex64, ErrorKind, Gemm, Scalar, Summation, VecLayout};

/// Alpha and beta. For a complex type, each that is not 0 or 1 gains an imaginary part.
#[derive(Clone, Copy, Debug)]
pub(super) enum Coefficients {
    Host(f32, f32),
    Device(f32, f32),
}

/// One product with everything that it needs.
pub(super) struct Job {
    /// Of A, B and D.
    pub types: [ElementType; 3],
    pub a: Wide,
    pub b: Wide,
    /// What A and the transposed B were decoded from, if they are in a block format.
    pub quantized: [Option<Quantized>; 2],
    pub d: Wide,
    pub c: Option<(ElementType, Wide)>,
    /// Whether A, B and C are stored conjugated.
    pub conj: [bool; 3],
    pub factors: Coefficients,
    pub fusion: Fusion,
    pub bias_type: ElementType,
    pub scales_on_host: bool,
    pub has_amax: bool,
    pub is_exact: bool,
    pub summation: Summation,
    /// How the names start of the algorithms that other cases stand for, and that this one need not compile.
    pub leaves_out: &'static [&'static str],
}

impl Job {
    /// `A B`, whose sums must be as exact as the instruction can make them.
    pub fn exact(types: [ElementType; 3], a: Wide, b: Wide, d: Wide) -> Self {
        let (factors, fusion, bias_type) = (Coefficients::Host(1.0, 0.0), Fusion::default(), types[2]);
        Self {
            types,
            a,
            b,
            quantized: [None, None],
            d,
            c: None,
            conj: [false; 3],
            factors,
            fusion,
            bias_type,
            scales_on_host: false,
            has_amax: false,
            is_exact: true,
            summation: Summation::Full,
            leaves_out: &[],
        }
    }

    /// Runs the product by every algorithm, and judges it.
    pub async fn check(self, trial: &Trial<'_>) -> Checked {
        trial.needs(self.types[0])?;
        let job = Self { d: self.d.guarded(), ..self };
        with_element!(job.types[0].compute(), S in Field => job.check_in::<S>(trial).await)
    }

    async fn check_in<S: ComputeType>(&self, trial: &Trial<'_>) -> Checked {
        let (q, [a_type, b_type, d_type], count) = (trial.q, self.types, self.d.grid.sizes[0]);
        let input =
            |i: usize, sample| HeldInput::new(q, self.types[i], sample, self.conj[i], self.quantized[i].as_ref());
        let (a, b) = (input(0, &self.a)?, input(1, &self.b)?);
        let [of_a, of_b] = [(a_type, &self.quantized[0]), (b_type, &self.quantized[1])]
            .map(|(ty, quantized)| quantized.as_ref().map_or(InputType::Dense(ty), |it| it.format.into()));
        let input = of_a.with(of_b);
        let c = self.c.as_ref().map(|(ty, c)| Held::new(q, *ty, c, self.conj[2])).transpose()?;
        let (Coefficients::Host(alpha, beta) | Coefficients::Device(alpha, beta)) = self.factors;
        let [alpha, beta] =
            [alpha, beta].map(|x| S::narrow(Complex64::new(x.into(), if x == 0.0 || x == 1.0 { 0.0 } else { 0.5 })));
        let scalars = q.upload(&[S::narrow(f64::NAN), alpha, beta])?;
        let scalar = |position, value: S| match self.factors {
            Coefficients::Host(..) => Ok(Scalar::from(value)),
            Coefficients::Device(..) => scalars.view(VecLayout::dense(1).offset(position)).map(Scalar::from),
        };
        let plain =
            S::product(&a, &b, c.as_ref())?.alpha(scalar(1, alpha)?).beta(scalar(2, beta)?).summation(self.summation);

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
        // A vendor's algorithms depend on the epilogue too.
        extras.amax = self.has_amax.then(|| Held::new(q, S::TYPE, &amax, false)).transpose()?;
        let whole = S::fuse(plain.clone(), &mut extras)?;
        let algorithms = S::algorithms(&whole, trial.device, &mut Held::new(q, d_type, &self.d, false)?)?;
        ensure!(!algorithms.is_empty(), "no algorithm is listed");
        let mut run = async |algorithm: Option<&Algorithm>| -> Checked<(Wide, Vec<Complex64>)> {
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
            let amax = match &extras.amax {
                Some(held) => Some(amax.updated(held.read(q).await?)?),
                None => None,
            };
            let amax = amax.iter().flat_map(|amax| (0..count).map(|entry| amax.get(0, entry, 0))).collect();
            Ok((self.d.map(|value| d_type.round(value)).updated(d.read(q).await?)?, amax))
        };

        let addend =
            (beta.widen() != Complex64::ZERO).then_some((beta.widen(), self.c.as_ref().map_or(&self.d, |c| &c.1)));
        let Fusion { scales, bias, activation, .. } = &self.fusion;
        let fusion =
            (scales.iter().any(Option::is_some) || bias.is_some() || activation.is_some()).then_some(&self.fusion);
        let mut judged: Option<(Sums, Wide)> = None;
        let plain = Reference::plain(&self.a, &self.b, Sums::Exact);
        let mut product = Reference { alpha: alpha.widen(), addend, fusion, output: d_type, ..plain };
        let is_left_out =
            |it: &&Algorithm| **it != algorithms[0] && self.leaves_out.iter().any(|name| it.name().starts_with(name));
        for algorithm in trial.choose(input, &algorithms).iter().filter(|it| !is_left_out(it)) {
            ensure!([Summation::Full, self.summation].contains(&algorithm.summation()), "{algorithm} has short sums");
            let sums = match self.is_exact {
                true => trial.integer_sums(input, algorithm),
                false => Sums::by(input, algorithm),
            };
            product.sums = sums;
            let checked = async {
                let (d, amax) = run(Some(algorithm)).await?;
                // The same bits need no second judgement.
                if !judged.as_ref().is_some_and(|seen| seen.0 == sums && identical(&seen.1.data, &d.data, "").is_ok()) {
                    product.judge(&d)?;
                }
                product.judge_amax(&amax)?;
                // The default must be the first listed, so its repeat goes unpinned.
                let is_default = *algorithm == algorithms[0];
                if is_default || !self.is_exact {
                    identical(&d.data, &run(Some(algorithm).filter(|_| !is_default)).await?.0.data, "a second run")?;
                }
                judged = Some((sums, d));
                Checked::Ok(())
            };
            checked.await.map_err(|fault| fault.within(algorithm))?;
            trial.has_run("gemm", input, algorithm);
        }
        Ok(())
    }
}

pub(super) fn aligned(count: u64, rows: u64, cols: u64) -> Grid {
    Grid::stored(Storage::RowAligned, count, rows, cols)
}

pub(super) fn poisoned(ty: ElementType, grid: Grid) -> Wide {
    Wide::from_fn(grid, |_, row, col| {
        ty.round([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][((row + col) % 3) as usize].into())
    })
}

/// `A B` into NaN.
pub(super) fn product(types: [ElementType; 3], a: Wide, b: Wide) -> Job {
    let d = poisoned(types[2], aligned(1, a.grid.sizes[1], b.grid.sizes[2]));
    Job::exact(types, a, b, d)
}
