//! Every way to make a sparse matrix and to change its values, and products with it.

use crate::ErrorKind::InvalidArgument;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial, pairwise};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::Pattern;
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values, rebuilt};
use crate::tools::suite::oracle::{Sums, Transform, judge_product};
use crate::{Complex64, Csr, Field, HostCsr, Index, IndexBase, MatLayout, Scalar, Storable};

#[derive(Clone, Copy, Debug)]
enum Origin {
    Csr,
    Csc,
    Coo,
    Device,
}

#[derive(Clone, Copy, Debug)]
struct Input {
    source: Origin,
    base: IndexBase,
    /// Out of order, and with each third entry given as two.
    untidy: bool,
}

#[derive(Clone, Copy, Debug)]
struct SparseProduct {
    pattern: Pattern,
    scale: u64,
    op: Transform,
    columns: u64,
    x: Storage,
    conj: bool,
    y: Storage,
    /// Which of alpha and beta is zero, if either.
    zero: usize,
    on_device: bool,
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![Case::quick("csr/refusals", refusals), Case::quick("spmm/empty", empty)];
    for (level, [ty, source, base, untidy, widths]) in pairwise::rows([FIELDS.len(), 4, 2, 2, 4]) {
        let (ty, source) = (FIELDS[ty], [Origin::Csr, Origin::Csc, Origin::Coo, Origin::Device][source]);
        let input = Input { source, base: [IndexBase::Zero, IndexBase::One][base], untidy: untidy == 1 };
        let types = ["i32,i32", "i64,u32", "u32,i64", "u64,u64"][widths];
        let id = format!("csr/{ty}/{source:?},base{base},{}/{types}", ["tidy", "untidy"][untidy]);
        cases.push(
            Case::new(level, id.to_lowercase(), async move |trial| {
                trial.needs(ty)?;
                with_element!(ty, S in Field => match widths {
                    0 => input.run::<S, i32, i32>(trial).await,
                    1 => input.run::<S, i64, u32>(trial).await,
                    2 => input.run::<S, u32, i64>(trial).await,
                    _ => input.run::<S, u64, u64>(trial).await,
                })
            })
            .covering(
                ty,
                &[("origin", &source), ("base", &input.base), ("untidy", &input.untidy), ("indices", &types)],
            ),
        );
    }
    let ways = Storage::ALL.len();
    let rows = pairwise::rows([FIELDS.len(), Pattern::ALL.len(), 3, ways, 2, ways, 3, 2, 3]);
    // The first two have 100,000 rows: one with a full row, and one whose transpose takes three passes to sort.
    for (i, (level, [ty, pattern, columns, x, conj, y, zero, on_device, op])) in
        [(Level::Full, [0, 6, 0, 0, 0, 1, 2, 0, 0]), (Level::Full, [1, 7, 0, 0, 0, 1, 2, 0, 1])]
            .into_iter()
            .chain(rows)
            .enumerate()
    {
        let (ty, pattern, columns, x, y) =
            (FIELDS[ty], Pattern::ALL[pattern], [1, 3, 40][columns], Storage::ALL[x], Storage::ALL[y]);
        let scale = if i < 2 {
            200
        } else if level == Level::Quick {
            1
        } else {
            5
        };
        let op = Transform::ALL[op];
        let product =
            SparseProduct { pattern, scale, op, columns, x, conj: conj == 1, y, zero, on_device: on_device == 1 };
        let factors = format!("{},{}", ["alpha0", "beta0", "both"][zero], ["host", "device"][on_device]);
        let id = format!("spmm/{ty}/{pattern:?}-{scale}/{op:?}/{columns}/{x:?}{},{y:?}/{factors}", ["", "-conj"][conj]);
        let case = Case::new(level, id.to_lowercase(), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => product.run::<S>(trial).await)
        });
        cases.push(case.covering(
            ty,
            &[
                ("pattern", &pattern),
                ("transform", &op),
                ("columns", &columns),
                ("x", &x),
                ("conj", &conj),
                ("y", &y),
                ("zero", &zero),
                ("on device", &on_device),
            ],
        ));
    }
    cases
}

impl Input {
    async fn run<S: Field, I, J>(self, trial: &mut Trial<'_>) -> Checked
    where
        I: Index + Storable + TryFrom<u64>,
        J: Index + Storable + TryFrom<u64>,
    {
        const SHAPE: (u64, u64) = (23, 31);
        let (q, rng, first) = (trial.q, &mut trial.rng, u64::from(self.base == IndexBase::One));
        let mut places: Vec<_> =
            (0..SHAPE.0 * SHAPE.1).filter(|_| rng.u8(..5) == 0).map(|i| (i / SHAPE.1, i % SHAPE.1)).collect();
        places.retain(|&(row, col)| row != 7 && col != 0);
        if self.untidy {
            places.extend(places.clone().into_iter().step_by(3));
            rng.shuffle(&mut places);
        }
        let by_columns = matches!(self.source, Origin::Csc);
        let turned = |&(row, col): &(u64, u64)| if by_columns { (col, row) } else { (row, col) };
        if !matches!(self.source, Origin::Coo) {
            places.sort_by_key(|place| turned(place).0);
        }
        fn cast<T: TryFrom<u64>>(first: u64, numbers: impl Iterator<Item = u64>) -> Vec<T> {
            numbers.filter_map(|number| (number + first).try_into().ok()).collect()
        }
        let starts =
            (0..=turned(&SHAPE).0).map(|line| places.iter().filter(|place| turned(place).0 < line).count() as u64);
        let (offsets, indices) =
            (cast::<I>(first, starts), cast::<J>(first, places.iter().map(|place| turned(place).1)));
        let [old, new] =
            [(); 2].map(|()| Sample::<S>::new(Grid::packed(1, places.len() as u64, 1), Values::Integers, rng).data);

        let mut matrix = match self.source {
            Origin::Csr => HostCsr::from_parts(SHAPE, &offsets, &indices, &old, self.base)?.upload(q)?,
            Origin::Csc => HostCsr::from_csc(SHAPE, &offsets, &indices, &old, self.base)?.upload(q)?,
            Origin::Coo => {
                let rows = cast::<I>(first, places.iter().map(|place| place.0));
                HostCsr::from_triplets(SHAPE, &rows, &indices, &old, self.base)?.upload(q)?
            }
            Origin::Device => {
                Csr::from_device(q, SHAPE, &q.upload(&offsets)?, &q.upload(&indices)?, &q.upload(&old)?, self.base)
                    .await?
            }
        };
        let holds = async |matrix: &Csr<S>, values: &[S]| {
            let mut sums = std::collections::BTreeMap::<_, Complex64>::new();
            places.iter().zip(values).for_each(|(&place, value)| *sums.entry(place).or_default() += value.widen());
            let wanted: Vec<_> = sums.into_iter().map(|((row, col), sum)| (row, col, S::narrow(sum))).collect();
            same(&matrix.read(q).await?.triplets().collect::<Vec<_>>(), &wanted)
        };
        holds(&matrix, &old).await?;
        matrix.set_values(q, &q.upload(&new)?)?;
        holds(&matrix, &new).await
    }
}

impl SparseProduct {
    async fn run<S: Field>(&self, trial: &mut Trial<'_>) -> Checked {
        let q = trial.q;
        // Without its first row, so that it is not square.
        let square = self.pattern.matrix::<S>(self.scale, &mut trial.rng)?;
        let (n, kept) = (square.nrows(), square.triplets().filter(|entry| entry.0 > 0));
        let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
            kept.map(|(row, col, value)| (row - 1, col, value)).collect();
        let random = HostCsr::from_triplets((n - 1, n), &rows, &cols, &values, IndexBase::Zero)?;
        let whole = |(row, col, _)| (row, col, Complex64::new(((row + 2 * col) % 5) as f64 - 2.0, (col % 3) as f64));
        let integers = rebuilt(&random, random.triplets().map(whole))?;

        for (matrix, values, sums) in
            [(integers, Values::Integers, Sums::Exact), (random, Values::Random, Sums::Rounded)]
        {
            let factor = |which, value| S::narrow(if self.zero == which { Complex64::ZERO } else { value });
            let factors = [factor(0, Complex64::new(0.5, -2.0)), factor(1, Complex64::new(-2.0, 1.0))];
            let mut sample = |which, storage, rows| {
                let values = if self.zero == which { Values::Poison } else { values };
                Sample::<S>::new(Grid::stored(storage, 1, rows, self.columns), values, &mut trial.rng)
            };
            let (x, before) = (sample(0, self.x, n), sample(1, self.y, n - 1).guarded());
            let stored: Vec<_> =
                x.data.iter().map(|&value| if self.conj { value.conjugate() } else { value }).collect();
            let turned = |(row, col, value): (u64, u64, S)| {
                (col, row, if self.op == Transform::Adjoint { value.conjugate() } else { value })
            };
            let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = matrix.triplets().map(turned).collect();
            let turned = HostCsr::from_triplets((n, n - 1), &rows, &cols, &values, IndexBase::Zero)?;
            let (a, x_buffer, held) = (
                if self.op == Transform::Plain { &matrix } else { &turned }.upload(q)?,
                q.upload(&stored)?,
                [q.upload(&factors[..1])?, q.upload(&factors[1..])?],
            );
            let [alpha, beta]: [Scalar<S>; 2] =
                [0, 1].map(|i| if self.on_device { (&held[i]).into() } else { factors[i].into() });
            let x_view = x_buffer.view(x.grid.matrices()).map(|view| if self.conj { view.conj() } else { view })?;
            let run = async || -> Checked<Vec<S>> {
                let mut y = q.upload(&before.data)?;
                let y_view = y.view_mut(before.grid.matrices())?;
                match self.op {
                    Transform::Plain => q.spmm(alpha, &a, x_view, beta, y_view),
                    Transform::Transpose => a.t().multiply(q, alpha, x_view, beta, y_view),
                    Transform::Adjoint => a.adjoint().multiply(q, alpha, x_view, beta, y_view),
                }?;
                Ok(q.read(&y).await?)
            };
            let y = before.updated(run().await?)?;
            judge_product(&matrix, [(factors[0].widen(), &x), (factors[1].widen(), &before)], &y, sums)?;
            identical(&y.data, &run().await?, "a second run")?;
        }
        Ok(())
    }
}

/// No rows, no columns, no entries and no vectors.
async fn empty(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    for (rows, cols, width) in [(0, 2, 2), (2, 0, 2), (2, 2, 2), (2, 2, 0)] {
        let a = HostCsr::<f32>::from_triplets::<u32, u32>((rows, cols), &[], &[], &[], IndexBase::Zero)?.upload(q)?;
        let (x, mut y) = (q.full(4, f32::NAN)?, q.full(4, 3.0)?);
        q.spmm(
            1.0,
            &a,
            x.view(MatLayout::row_major(cols, width))?,
            2.0,
            y.view_mut(MatLayout::row_major(rows, width))?,
        )?;
        same(&q.read(&y).await?, &[if rows * width == 0 { 3.0 } else { 6.0 }; 4])?;
    }
    Ok(())
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, base) = (trial.q, IndexBase::Zero);
    let (offsets, two, mut three) = (q.upload(&[0i64, 1, 2])?, q.full(2, 1.0f32)?, q.full(3, -7.0f32)?);
    let build = async |indices: &[i32]| Csr::from_device(q, (2, 2), &offsets, &q.upload(indices)?, &two, base).await;
    refused(build(&[0, 2]).await, InvalidArgument, "indices[1] is 2")?;
    refused(build(&[0]).await, InvalidArgument, "1 indices but 2 values")?;
    refused(HostCsr::from_csc((1, 3), &[0, 1], &[0], &[1.0f32], base), InvalidArgument, "3 columns need 4 offsets")?;
    let mut a = build(&[1, 0]).await?;
    refused(a.set_values(q, &three), InvalidArgument, "3 values were given, but the matrix was built from 2")?;
    refused(q.spmv(1.0, &a, &two, 0.0, &mut three), InvalidArgument, "y has 3 rows but the matrix needs 2")?;
    let y = three.view_mut(MatLayout::row_major(2, 0))?;
    refused(q.spmm(1.0, &a, &two, 0.0, y), InvalidArgument, "x is 2x1 but y is 2x0")?;
    ensure!(a.read(q).await?.triplets().eq([(0, 1, 1.0), (1, 0, 1.0)]), "a refused call changed the matrix");
    same(&q.read(&three).await?, &[-7.0; 3])
}
