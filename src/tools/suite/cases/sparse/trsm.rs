//! Triangular solves, each by every algorithm and at three wait budgets, which must agree bit for bit.

use std::fmt::Debug;

use fastrand::Rng;

use super::support::plans;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, identical};
use crate::tools::suite::harness::{Case, Level, Trial, pairwise};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::Pattern;
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values, rebuilt};
use crate::tools::suite::oracle::{System, Transform};
use crate::{Complex64, Diagonal, ElementType, Field, HostCsr, Scalar, Triangle, Triangular};

#[derive(Clone, Copy, Debug)]
struct TrsmCase {
    ty: ElementType,
    pattern: Pattern,
    scale: u64,
    triangle: Triangle,
    diagonal: Diagonal,
    op: Transform,
    columns: u64,
    /// Absent for a solve in place.
    b: Option<Storage>,
    op_b: Transform,
    x: Storage,
    alpha_on_device: bool,
}

impl TrsmCase {
    fn case(self, level: Level) -> Case {
        let Self { ty, pattern, scale, triangle, diagonal, op, columns, x, .. } = self;
        let b = self.b.map_or("inplace".into(), |b| format!("{b:?},{:?}", self.op_b));
        let alpha = if self.alpha_on_device { "device" } else { "host" };
        let id = format!("trsm/{ty}/{pattern:?}-{scale}/{triangle:?},{diagonal:?},{op:?}/{columns}/{b},{x:?}/{alpha}");
        Case::new(level, id.to_lowercase(), async move |trial| {
            trial.needs(ty)?;
            if columns > 1000 {
                trial.needs_hardware()?;
            }
            with_element!(ty, S in Field => self.run::<S>(trial).await)
        })
    }

    /// Both triangles are full, so that reading the wrong one shows. With a unit diagonal, the rest is
    /// scaled down to match and the stored diagonal is poisoned.
    fn matrix<S: Field>(&self, rng: &mut Rng) -> Checked<HostCsr<S>> {
        let matrix = self.pattern.matrix::<S>(self.scale, rng)?;
        if self.diagonal == Diagonal::NonUnit {
            return Ok(matrix);
        }
        let sizes: Vec<_> =
            matrix.triplets().filter(|(row, col, _)| row == col).map(|entry| entry.2.widen().norm()).collect();
        let scaled = |(row, col, value): (u64, u64, S)| match row == col {
            true => (row, col, [0.0, f64::NAN][row as usize % 2].into()),
            false => (row, col, value.widen() / sizes[row as usize].max(sizes[col as usize])),
        };
        Ok(rebuilt(&matrix, matrix.triplets().map(scaled))?)
    }

    async fn run<S: Field>(&self, trial: &mut Trial<'_>) -> Checked {
        let (q, Self { triangle, diagonal, op, columns, op_b, .. }) = (trial.q, *self);
        let matrix = self.matrix::<S>(&mut trial.rng)?;
        let grid = |storage| Grid::stored(storage, 1, matrix.nrows(), columns);
        let b = Sample::<S>::new(grid(self.b.unwrap_or(self.x)), Values::Random, &mut trial.rng);
        let before = if self.b.is_some() {
            Sample::new(grid(self.x), Values::Poison, &mut trial.rng).guarded()
        } else {
            b.clone()
        };
        let stored: Vec<_> =
            b.data.iter().map(|&value| if op_b == Transform::Adjoint { value.conjugate() } else { value }).collect();
        let alpha = S::narrow(Complex64::new(-0.75, 0.5));
        let (on_device, b_buffer, alpha_buffer) = (matrix.upload(q)?, q.upload(&stored)?, q.upload(&[alpha])?);
        let b_view = match op_b {
            Transform::Plain => b_buffer.view(b.grid.matrices())?,
            Transform::Transpose => b_buffer.view(b.grid.t().matrices())?.t(),
            Transform::Adjoint => b_buffer.view(b.grid.t().matrices())?.adjoint(),
        };
        let system = System { matrix: &matrix, triangle, diagonal, op, alpha: alpha.widen(), b: &b };
        let alpha: Scalar<S> = if self.alpha_on_device { (&alpha_buffer).into() } else { alpha.into() };

        let mut first: Option<Vec<S>> = None;
        for (name, plan) in plans(trial, &op.of(Triangular::new(&on_device, triangle).diagonal(diagonal))).await? {
            let mut run = async || -> Checked {
                trial.poison_scratch(2 * S::TYPE.size() * b.grid.len)?;
                let mut x = q.upload(&before.data)?;
                let x_view = x.view_mut(before.grid.matrices())?;
                match self.b {
                    Some(_) => plan.solve(q, alpha, b_view, x_view)?,
                    None => plan.solve_in_place(q, alpha, x_view)?,
                }
                let x = before.updated(q.read(&x).await?)?;
                ensure!(
                    !name.ends_with("for 0 polls") || plan.has_given_up(q).await?,
                    "the solve never gave up, so no rescue was tested"
                );
                match &first {
                    Some(first) => identical(first, &x.data, "compared with the default, it"),
                    None => system.judge(&x).map(|_| first = Some(x.data)),
                }
            };
            run().await.map_err(|fault| fault.within(&name))?;
        }
        // `plans` leaves none out.
        Triangular::new(&on_device, triangle)
            .algorithms(trial.device)
            .iter()
            .for_each(|it| trial.has_run("trsm", S::TYPE, it));
        Ok(())
    }
}

pub(super) fn cases() -> Vec<Case> {
    const COLUMNS: [u64; 3] = [1, 3, 11];
    let ways = Storage::ALL.len();
    let mut cases: Vec<_> =
        pairwise::rows([FIELDS.len(), Pattern::ALL.len(), 2, 2, 3, COLUMNS.len(), ways + 1, 3, ways, 2])
            .into_iter()
            .map(|(level, [ty, pattern, triangle, diagonal, op, columns, b, op_b, x, alpha])| {
                let spec = TrsmCase {
                    ty: FIELDS[ty],
                    pattern: Pattern::ALL[pattern],
                    scale: if level == Level::Quick { 1 } else { 10 },
                    triangle: [Triangle::Lower, Triangle::Upper][triangle],
                    diagonal: [Diagonal::NonUnit, Diagonal::Unit][diagonal],
                    op: Transform::ALL[op],
                    columns: COLUMNS[columns],
                    b: Storage::ALL.get(b).copied(),
                    op_b: Transform::ALL[op_b],
                    x: Storage::ALL[x],
                    alpha_on_device: alpha == 1,
                };
                let mut options: Vec<(_, &dyn Debug)> = vec![
                    ("pattern", &spec.pattern),
                    ("triangle", &spec.triangle),
                    ("diagonal", &spec.diagonal),
                    ("transform", &spec.op),
                    ("columns", &spec.columns),
                    ("b", &spec.b),
                    ("x", &spec.x),
                    ("alpha on device", &spec.alpha_on_device),
                ];
                // A solve in place has no B to transform.
                options.extend(spec.b.map(|_| ("transform of b", &spec.op_b as _)));
                spec.case(level).covering(spec.ty, &options)
            })
            .collect();

    // Wide levels among narrow ones; more levels, and a longer row, than one loop may take; many
    // workgroups; hundreds of columns; more than one panel.
    use ElementType::{C32, C64, F32, F64};
    for (ty, pattern, scale, columns) in [
        (F32, Pattern::Scattered, 40, 5),
        (C64, Pattern::Scattered, 40, 1),
        (F32, Pattern::Chain, 1430, 1),
        (F64, Pattern::Arrow, 200, 1),
        (F32, Pattern::Uneven, 60, 1),
        (C32, Pattern::Grid3d, 600, 2),
        (F64, Pattern::Grid2d, 1, 300),
        (F32, Pattern::Dense, 11, 12_500),
    ] {
        let (triangle, diagonal, op, x) = (Triangle::Lower, Diagonal::NonUnit, Transform::Plain, Storage::ColOdd);
        let spec = TrsmCase {
            ty,
            pattern,
            scale,
            triangle,
            diagonal,
            op,
            columns,
            b: Some(x),
            op_b: op,
            x,
            alpha_on_device: false,
        };
        cases.push(spec.case(Level::Full));
    }
    cases
}
