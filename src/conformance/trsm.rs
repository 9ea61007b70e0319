//! Triangular solves, each by every algorithm and at three wait budgets, which must agree bit for bit.

use fastrand::Rng;

use super::oracle::System;
use super::sample::{Grid, Sample, Storage, Values, dominant, identical, stencil};
use super::{Case, Fault, Level, Trial, Verdict, ensure, pairwise, same};
use crate::{Csr, Diagonal, HostCsr, IndexBase, MatLayout, PivotFault, Triangle, Triangular, TriangularPlan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pattern {
    Diagonal,
    Chain,
    Grid2d,
    Grid3d,
    /// A few entries a row, anywhere: few levels, some wide enough for a launch of their own.
    Scattered,
    Dense,
    /// A full last row and a full first column.
    Arrow,
}

impl Pattern {
    const ALL: [Self; 7] =
        [Self::Diagonal, Self::Chain, Self::Grid2d, Self::Grid3d, Self::Scattered, Self::Dense, Self::Arrow];

    /// The number of rows, about `scale` times the usual, and the strict lower pattern.
    fn lower(self, scale: u64, rng: &mut Rng) -> (u64, Vec<(u64, u64)>) {
        let grid = |sides: &[u64]| (sides.iter().product(), stencil(sides).collect());
        let n = 500 * scale;
        match self {
            Self::Diagonal => (301, Vec::new()),
            Self::Chain => grid(&[70 * scale]),
            Self::Grid2d => grid(&[17, 4 * scale + 15]),
            Self::Grid3d => grid(&[13, 11, 2 * scale + 1]),
            Self::Scattered => {
                (n, (0..3 * n).map(|_| (rng.u64(..n), rng.u64(..n))).filter(|(row, col)| col < row).collect())
            }
            Self::Dense => {
                (35 + 5 * scale, (0..35 + 5 * scale).flat_map(|row| (0..row).map(move |col| (row, col))).collect())
            }
            Self::Arrow => (n, (1..n - 1).flat_map(|i| [(i, 0), (n - 1, i)]).collect()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Spec {
    pattern: Pattern,
    scale: u64,
    triangle: Triangle,
    diagonal: Diagonal,
    transposed: bool,
    columns: u64,
    /// Absent for a solve in place.
    b: Option<Storage>,
    x: Storage,
    alpha_on_device: bool,
}

const ALPHA: f32 = -0.75;

/// A plan for every algorithm, and for a waiting one also plans that give up at once and soon.
fn plans(trial: &Trial, triangular: &Triangular<f32>) -> Verdict<Vec<(String, TriangularPlan<f32>)>> {
    let mut plans = vec![("default".to_owned(), triangular.analyze(trial.q).wait()?)];
    for algorithm in triangular.algorithms(trial.device) {
        let plan = || triangular.clone().algorithm(&algorithm).analyze(trial.q).wait();
        plans.push((algorithm.name(), plan()?));
        for polls in [0, 5].into_iter().filter(|_| algorithm.name() == "waiting") {
            plans.push((format!("waiting for {polls} polls"), plan()?.with_wait_budget(polls)));
        }
    }
    Ok(plans)
}

impl Spec {
    fn case(self, level: Level) -> Case {
        let Self { pattern, scale, triangle, diagonal, columns, x, .. } = self;
        let op = if self.transposed { "t" } else { "n" };
        let b = self.b.map_or("inplace".into(), |b| format!("{b:?}"));
        let alpha = if self.alpha_on_device { "device" } else { "host" };
        let id = format!("trsm/{pattern:?}-{scale}/{triangle:?},{diagonal:?},{op}/{columns}/{b},{x:?}/{alpha}");
        Case::new(level, id.to_lowercase(), move |trial| self.run(trial))
    }

    /// Both triangles are full, so that reading the wrong one shows. With a unit diagonal, the rest is
    /// scaled down to match and the stored diagonal is poisoned.
    fn matrix(&self, rng: &mut Rng) -> Verdict<HostCsr<f32>> {
        let (n, lower) = self.pattern.lower(self.scale, rng);
        let matrix = dominant::<f32>(n, lower.iter().flat_map(|&(row, col)| [(row, col), (col, row)]), true, rng)?;
        if self.diagonal == Diagonal::NonUnit {
            return Ok(matrix);
        }
        let diagonal: Vec<_> = matrix.triplets().filter(|(row, col, _)| row == col).map(|entry| entry.2).collect();
        let scaled = |(row, col, value): (u64, u64, f32)| {
            let value = if row == col {
                [0.0, f32::NAN][row as usize % 2]
            } else {
                value / diagonal[row as usize].max(diagonal[col as usize])
            };
            (row, col, value)
        };
        let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = matrix.triplets().map(scaled).collect();
        Ok(HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?)
    }

    fn run(&self, trial: &mut Trial) -> Verdict {
        let (q, Self { triangle, diagonal, transposed, columns, .. }) = (trial.q, *self);
        let matrix = self.matrix(&mut trial.rng)?;
        let grid = |storage| Grid::stored(storage, 1, matrix.nrows(), columns);
        let b = Sample::<f32>::new(grid(self.b.unwrap_or(self.x)), Values::Random, &mut trial.rng);
        let before = if self.b.is_some() {
            Sample::new(grid(self.x), Values::Poison, &mut trial.rng).guarded()
        } else {
            b.clone()
        };
        let (on_device, b_buffer, alpha_buffer) = (matrix.upload(q)?, q.upload(&b.data)?, q.upload(&[ALPHA])?);
        let alpha: crate::Scalar<f32> = if self.alpha_on_device { (&alpha_buffer).into() } else { ALPHA.into() };
        let triangular = Triangular::new(&on_device, triangle).diagonal(diagonal);
        let system = System { matrix: &matrix, triangle, diagonal, transposed, alpha: ALPHA.into(), b: &b };

        let mut first: Option<Vec<f32>> = None;
        for (name, plan) in plans(trial, &if transposed { triangular.transpose() } else { triangular })? {
            let mut run = || -> Verdict {
                trial.poison_scratch(8 * b.grid.len)?;
                let mut x = q.upload(&before.data)?;
                let x_view = x.view_mut(before.grid.matrices())?;
                match self.b {
                    Some(_) => plan.solve(q, alpha, b_buffer.view(b.grid.matrices())?, x_view)?,
                    None => plan.solve_in_place(q, alpha, x_view)?,
                }
                let x = before.updated(q.read(&x).wait()?)?;
                ensure!(
                    name != "waiting for 0 polls" || plan.has_given_up(q)?,
                    "the solve never gave up, so no rescue was tested"
                );
                match &first {
                    Some(first) => identical(first, &x.data, "compared with the default, it"),
                    None => system.judge(&x).map(|_| first = Some(x.data)),
                }
            };
            run().map_err(|fault| fault.within(&name))?;
        }
        Ok(())
    }
}

pub(super) fn cases() -> Vec<Case> {
    const COLUMNS: [u64; 3] = [1, 3, 11];
    let ways = Storage::ALL.len();
    let mut cases: Vec<_> = pairwise::rows([Pattern::ALL.len(), 2, 2, 2, COLUMNS.len(), ways + 1, ways, 2])
        .into_iter()
        .map(|(level, [pattern, triangle, diagonal, op, columns, b, x, alpha])| {
            let spec = Spec {
                pattern: Pattern::ALL[pattern],
                scale: if level == Level::Quick { 1 } else { 10 },
                triangle: [Triangle::Lower, Triangle::Upper][triangle],
                diagonal: [Diagonal::NonUnit, Diagonal::Unit][diagonal],
                transposed: op == 1,
                columns: COLUMNS[columns],
                b: Storage::ALL.get(b).copied(),
                x: Storage::ALL[x],
                alpha_on_device: alpha == 1,
            };
            spec.case(level)
        })
        .collect();

    // More levels, and a longer row, than one loop may take; many workgroups; more than one panel.
    for (pattern, scale, columns) in [
        (Pattern::Scattered, 10, 34),
        (Pattern::Chain, 1430, 1),
        (Pattern::Arrow, 200, 1),
        (Pattern::Grid3d, 600, 2),
        (Pattern::Dense, 11, 12_500),
    ] {
        let (triangle, diagonal, x) = (Triangle::Lower, Diagonal::NonUnit, Storage::ColOdd);
        let spec = Spec {
            pattern,
            scale,
            triangle,
            diagonal,
            transposed: false,
            columns,
            b: Some(x),
            x,
            alpha_on_device: false,
        };
        let mut case = spec.case(Level::Full);
        if columns > 1000 {
            case.body = Box::new(move |trial| trial.needs_hardware().and_then(|()| spec.run(trial)));
        }
        cases.push(case);
    }
    cases.extend([
        Case::quick("trsm/known/leading-dimensions", leading_dimensions),
        Case::quick("trsm/known/unsorted-and-duplicated", unsorted_and_duplicated),
        Case::quick("trsm/known/zero-pivots", zero_pivots),
        Case::quick("trsm/known/every-nan-ends", every_nan_ends),
        Case::quick("trsm/known/empty", empty),
        Case::quick("trsm/patient-chain", patient_chain),
    ]);
    cases
}

fn square(trial: &Trial, offsets: &[u32], indices: &[u32], values: &[f32]) -> Verdict<Csr<f32>> {
    let n = offsets.len() as u64 - 1;
    Ok(HostCsr::from_parts((n, n), offsets, indices, values, IndexBase::Zero)?.upload(trial.q)?)
}

/// `[2 0 0; 1 4 0; 3 -1 8]`, whose pivots divide exactly.
fn small_lower(trial: &Trial) -> Verdict<Csr<f32>> {
    square(trial, &[0, 1, 3, 6], &[0, 0, 1, 0, 1, 2], &[2.0, 1.0, 4.0, 3.0, -1.0, 8.0])
}

fn leading_dimensions(trial: &mut Trial) -> Verdict {
    let q = trial.q;
    let b = q.upload(&[2.0, 13.0, 40.0, 0.0, 0.0, 0.0, 4.0, 18.0, 50.0])?;
    for (_, plan) in plans(trial, &Triangular::new(&small_lower(trial)?, Triangle::Lower))? {
        // The same B, given column-major and as the transpose of a row-major matrix.
        for b in [b.view(MatLayout::strided(3, 2, 1, 6))?, b.view(MatLayout::strided(2, 3, 6, 1))?.t()] {
            let mut x = q.full(9, -7.0)?;
            plan.solve(q, 1.0, b, x.view_mut(MatLayout::col_major(3, 2))?)?;
            same(&q.read(&x).wait()?, &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0, -7.0, -7.0, -7.0])?;
        }
    }
    Ok(())
}

fn unsorted_and_duplicated(trial: &mut Trial) -> Verdict {
    let q = trial.q;
    let (offsets, indices) = ([1i64, 2, 5, 8], [1i32, 2, 1, 2, 3, 1, 2]);
    let matrix =
        HostCsr::from_parts((3, 3), &offsets, &indices, &[2.0f32, 3.0, 1.0, 1.0, 8.0, 3.0, -1.0], IndexBase::One)?;
    let mut x = q.upload(&[2.0, 13.0, 40.0])?;
    Triangular::new(&matrix.upload(q)?, Triangle::Lower).analyze(q).wait()?.solve_in_place(q, 1.0, &mut x)?;
    same(&q.read(&x).wait()?, &[1.0, 3.0, 5.0])
}

fn zero_pivots(trial: &mut Trial) -> Verdict {
    let stored = square(trial, &[0, 1, 3, 6], &[0, 0, 1, 0, 1, 2], &[2.0, 1.0, -0.0, 3.0, -1.0, 5.0])?;
    let absent = square(trial, &[0, 1, 2, 5], &[0, 0, 0, 1, 2], &[2.0, 1.0, 3.0, -1.0, 5.0])?;
    let zero_then_absent = square(trial, &[0, 1, 2, 3], &[0, 1, 0], &[2.0, 0.0, 3.0])?;
    let absent_then_zero = square(trial, &[0, 1, 1, 2], &[0, 2], &[2.0, 0.0])?;
    use PivotFault::{Missing, Zero};
    for (matrix, fault) in [(stored, Zero), (absent, Missing), (zero_then_absent, Zero), (absent_then_zero, Missing)] {
        for triangle in [Triangle::Lower, Triangle::Upper] {
            let triangular = Triangular::new(&matrix, triangle);
            let Err(error) = triangular.analyze(trial.q).wait() else {
                return Err(Fault::Failed(format!("a {fault} pivot was accepted")));
            };
            let pivot = error.pivot().map(|pivot| (pivot.row, pivot.fault));
            ensure!(
                error.kind() == crate::ErrorKind::ZeroPivot && pivot == Some((1, fault)),
                "expected row 1 {fault}, got: {error}"
            );
            triangular.diagonal(Diagonal::Unit).analyze(trial.q).wait()?;
        }
    }
    Ok(())
}

/// The NaN that marks an unfinished value is also a legal right-hand side.
fn every_nan_ends(trial: &mut Trial) -> Verdict {
    let q = trial.q;
    for (name, plan) in plans(trial, &Triangular::new(&small_lower(trial)?, Triangle::Lower))? {
        for bits in [u32::MAX, 0x7fff_ffff, 0x7fc0_0000] {
            let mut x = q.upload(&[2.0, f32::from_bits(bits), 1.0])?;
            plan.solve_in_place(q, 1.0, &mut x)?;
            let x = q.read(&x).wait()?;
            ensure!(x[0] == 1.0 && x[1].is_nan() && x[2].is_nan(), "{name}: got {x:?}");
        }
    }
    Ok(())
}

/// Each lane waits for its neighbour. A single workgroup depends on no other, so it has no excuse to give up.
fn patient_chain(trial: &mut Trial) -> Verdict {
    let q = trial.q;
    let matrix = dominant::<f32>(250, stencil(&[250]), false, &mut trial.rng)?.upload(q)?;
    let triangular = Triangular::new(&matrix, Triangle::Lower);
    for algorithm in triangular.algorithms(trial.device) {
        let plan = triangular.clone().algorithm(&algorithm).analyze(q).wait()?.with_wait_budget(10_000);
        plan.solve_in_place(q, 1.0, &mut q.full(250, 1.0)?)?;
        ensure!(!plan.has_given_up(q)?, "{algorithm} gave up");
    }
    Ok(())
}

fn empty(trial: &mut Trial) -> Verdict {
    let q = trial.q;
    let mut x = q.full(4, -7.0)?;
    for (matrix, layout) in [
        (square(trial, &[0], &[], &[])?, MatLayout::col_major(0, 2)),
        (small_lower(trial)?, MatLayout::col_major(3, 0)),
    ] {
        for (_, plan) in plans(trial, &Triangular::new(&matrix, Triangle::Lower))? {
            plan.solve_in_place(q, 1.0, x.view_mut(layout)?)?;
        }
    }
    same(&q.read(&x).wait()?, &[-7.0; 4])
}
