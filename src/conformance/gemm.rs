//! Products over every pair of options, each run by every algorithm that the device lists.

use super::oracle::{Product, Sums};
use super::sample::{Grid, Sample, Storage, Values, identical};
use super::{Case, Level, Trial, Verdict, ensure, pairwise};
use crate::element::with_element;
use crate::{Element, ElementType, Gemm, Scalar};

#[derive(Clone, Copy, Debug)]
pub(super) enum Factors {
    Host(f32, f32),
    Device(f32, f32),
}

/// Runs `alpha A B + beta D` by every algorithm, twice, and judges it.
pub(super) fn check<T, O>(
    trial: &Trial,
    a: &Sample<T>,
    b: &Sample<T>,
    d: &Sample<O>,
    factors: Factors,
    values: Values,
) -> Verdict
where
    T: Element<Compute = f32>,
    O: Element<Compute = f32>,
{
    let q = trial.q;
    let (a_buffer, b_buffer, mut d_buffer) = (q.upload(&a.data)?, q.upload(&b.data)?, q.upload(&d.data)?);
    let (Factors::Host(alpha, beta) | Factors::Device(alpha, beta)) = factors;
    let scalars = q.upload(&[f32::NAN, alpha, beta])?;
    let scalar = |position, value| -> Verdict<Scalar<f32>> {
        Ok(match factors {
            Factors::Host(..) => Scalar::from(value),
            Factors::Device(..) => scalars.view(crate::VecLayout::dense(1).offset(position))?.into(),
        })
    };
    let gemm = Gemm::new(a_buffer.view(a.grid.matrices())?, b_buffer.view(b.grid.matrices())?)
        .alpha(scalar(1, alpha)?)
        .beta(scalar(2, beta)?);
    let algorithms = gemm.algorithms(trial.device, d_buffer.view_mut(d.grid.matrices())?)?;
    ensure!(!algorithms.is_empty(), "no algorithm is listed");

    for (rank, algorithm) in algorithms.iter().enumerate() {
        let mut run = |gemm: &Gemm<f32>| -> Verdict<Vec<O>> {
            trial.poison_scratch(algorithm.workspace())?;
            q.write(&mut d_buffer, &d.data)?;
            gemm.run(q, d_buffer.view_mut(d.grid.matrices())?)?;
            Ok(q.read(&d_buffer).wait()?)
        };
        let sums = match values {
            Values::Random if algorithm.uses_matrix_cores() => Sums::Truncated,
            Values::Random => Sums::Rounded,
            Values::Integers | Values::Poison => Sums::Exact,
        };
        let product = Product { a, b, alpha: alpha.into(), addend: (beta != 0.0).then_some((beta.into(), d)), sums };
        let pinned = gemm.clone().algorithm(algorithm);
        let verdict = run(&pinned).and_then(|result| {
            let result = d.updated(result)?;
            product.judge(&result)?;
            // The default must be the first listed, so its repeat goes unpinned.
            match (rank, values) {
                (0, _) => identical(&result.data, &run(&gemm)?, "the default algorithm"),
                (_, Values::Random) => identical(&result.data, &run(&pinned)?, "a second run"),
                _ => Ok(()),
            }
        });
        verdict.map_err(|fault| fault.within(algorithm))?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Batch {
    Single,
    Strided,
    SharedA,
    SharedB,
}

#[derive(Clone, Copy, Debug)]
struct Spec {
    types: [ElementType; 2],
    size: [u64; 3],
    storage: [Storage; 3],
    batch: Batch,
    factors: Factors,
    values: Values,
}

impl Spec {
    fn id(&self) -> String {
        let Self { types: [input, output], size: [m, n, k], storage: [a, b, d], batch, factors, values } = self;
        let factors = match factors {
            Factors::Host(alpha, beta) => format!("host,{alpha},{beta}"),
            Factors::Device(alpha, beta) => format!("device,{alpha},{beta}"),
        };
        format!("gemm/{input}-{output}/{m}x{n}x{k}/{a:?},{b:?},{d:?}/{batch:?}/{factors}/{values:?}").to_lowercase()
    }

    fn run(&self, trial: &mut Trial) -> Verdict {
        let ([m, n, k], count) = (self.size, if self.batch == Batch::Single { 1 } else { 3 });
        let grid = |operand: usize, rows, cols, shared_in| {
            let grid = Grid::stored(self.storage[operand], count, rows, cols);
            if Some(self.batch) == shared_in { grid.broadcast() } else { grid }
        };
        let (Factors::Host(_, beta) | Factors::Device(_, beta)) = self.factors;
        with_element!(self.types[0], T => with_element!(self.types[1], O => {
            let a = Sample::<T>::new(grid(0, m, k, Some(Batch::SharedA)), self.values, &mut trial.rng);
            let b = Sample::<T>::new(grid(1, k, n, Some(Batch::SharedB)), self.values, &mut trial.rng);
            let d = Sample::<O>::new(grid(2, m, n, None), if beta == 0.0 { Values::Poison } else { self.values }, &mut trial.rng);
            check(trial, &a, &b, &d, self.factors, self.values)
        }))
    }
}

pub(super) fn cases() -> Vec<Case> {
    use ElementType::{F16, F32};
    const TYPES: [[ElementType; 2]; 4] = [[F32, F32], [F32, F16], [F16, F32], [F16, F16]];
    // Whole tiles; ragged in runs of four; ragged anyhow; smaller than any tile; one line; deep enough to split.
    const SIZES: [[u64; 3]; 6] =
        [[128, 128, 128], [132, 140, 76], [131, 133, 69], [3, 5, 2], [1, 67, 130], [12, 8, 3001]];
    const BATCHES: [Batch; 4] = [Batch::Single, Batch::Strided, Batch::SharedA, Batch::SharedB];
    const FACTORS: [Factors; 4] =
        [Factors::Host(1.0, 0.0), Factors::Host(-1.5, 0.5), Factors::Device(2.0, -1.0), Factors::Device(0.25, 0.0)];
    const VALUES: [Values; 2] = [Values::Integers, Values::Random];
    let ways = Storage::ALL.len();

    let pairs =
        pairwise::rows([TYPES.len(), SIZES.len(), ways, ways, ways, BATCHES.len(), FACTORS.len(), VALUES.len()]);
    let mut cases: Vec<_> = pairs
        .into_iter()
        .map(|(level, [types, size, a, b, d, batch, factors, values])| {
            let spec = Spec {
                types: TYPES[types],
                size: SIZES[size],
                storage: [a, b, d].map(|way| Storage::ALL[way]),
                batch: BATCHES[batch],
                factors: FACTORS[factors],
                values: VALUES[values],
            };
            Case::new(level, spec.id(), move |trial| spec.run(trial))
        })
        .collect();

    // Races show only with many workgroups in flight, and bands of tiles only on tall results.
    let aligned = [Storage::RowAligned, Storage::ColAligned];
    for (ty, a, b) in
        [F32, F16].into_iter().flat_map(|ty| aligned.into_iter().flat_map(move |a| aligned.map(|b| (ty, a, b))))
    {
        let spec = Spec {
            types: [ty; 2],
            size: [2200, 1540, 1100],
            storage: [a, b, Storage::RowAligned],
            batch: Batch::Single,
            factors: FACTORS[0],
            values: Values::Random,
        };
        cases.push(Case::new(Level::Full, spec.id(), move |trial| {
            trial.needs_hardware().and_then(|()| spec.run(trial))
        }));
        if a != b && a == Storage::RowAligned {
            let spec = Spec { size: [1170, 136, 9], ..spec };
            cases.push(Case::new(Level::Full, spec.id(), move |trial| spec.run(trial)));
        }
    }
    cases
}
