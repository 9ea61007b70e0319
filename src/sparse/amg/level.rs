//! The values of one level.

use std::sync::Arc;

use super::workshop::{Expansion, Workshop};
use crate::base::element::Field;
use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result, error};
use crate::base::exponent::normal_exponent;
use crate::op::{
    Change, Factor, Invert, LARGEST_INVERSE, LONG_ROW, Memory, Op, Operand, Pointwise, Rescale, Rows, WORD,
};
use crate::operand::buffer::Buffer;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::pattern::Triangle;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::spans::Spans;
use crate::sparse::triangle::Table;
use crate::sparse::trsm::verdict::Verdict;

/// The roundings that are added to the diagonal of the finest M, which all levels inherit, and to that of the one that is
/// inverted. They outweigh the errors of the products, so the cycle stays definite for a singular matrix.
const SHIFTS: [f64; 2] = [4.0, 32.0];

/// The power method's steps before its growth is measured, and while it is. The largest element shows a mode that lives on
/// a few rows much sooner than the length would.
const POWER_STEPS: [i32; 2] = [16, 4];

/// Each of those steps is scaled by this, which keeps it in f32's range for any radius up to several hundred.
const POWER_SCALE: f64 = 0.125;

/// The terms of a [`Rescale`].
#[derive(Clone, Copy)]
pub(super) struct Scaling<'a, S> {
    pub sources: Option<&'a Memory>,
    pub above: Option<&'a Buffer<S>>,
    pub below: Option<&'a Buffer<S>>,
    pub shift: f64,
}

impl<S: Field> Scaling<'_, S> {
    pub const NONE: Self = Self { sources: None, above: None, below: None, shift: 0.0 };

    pub fn of(self, shop: &Workshop, structure: &Arc<Structure>, values: &Buffer<S>) -> Result<Csr<S>> {
        let (rows, out) = (&structure.rows, shop.numbers(structure.rows.entries)?);
        shop.run(Op::Rescale(Rescale {
            ty: S::TYPE,
            offsets: rows.offsets.clone(),
            columns: rows.columns.clone(),
            values: values.memory.clone(),
            sources: self.sources.cloned(),
            above: self.above.map(Buffer::whole),
            below: self.below.map(Buffer::whole),
            out: out.memory.clone(),
            shift: Factor::Host(self.shift.into()),
            rows: rows.count,
            entries: rows.entries,
        }))?;
        Ok(Csr::with(Arc::clone(structure), out))
    }
}

/// A level's M, with the diagonal that its rows were divided by. All diagonals lack the same power of two.
pub(super) struct Scaled<S: Field> {
    pub matrix: Csr<S>,
    pub diagonal: Buffer<S>,
}

/// The first level, unless it is empty, and the diagonal as the user gave it.
pub(super) type Finest<S> = (Option<Scaled<S>>, Buffer<S>);

/// Where each diagonal entry is, and room for their values.
fn diagonal_of<S: Field>(shop: &Workshop, rows: &Rows) -> Result<(Operand, Buffer<S>)> {
    let diagonal = shop.numbers(rows.count)?;
    shop.check_room(5 * rows.count * WORD)?;
    Ok((Table::new(shop.queue, rows, Triangle::Lower)?.diagonal.operand(), diagonal))
}

impl<S: Field> Scaled<S> {
    /// Checks the user's matrix, which must have this pattern.
    pub async fn finest(shop: &Workshop<'_>, matrix: &Csr<S>, pattern: &Arc<Structure>) -> Result<Finest<S>> {
        let (queue, values) = (shop.queue, matrix.values.whole());
        let mut verdict = Verdict::new(queue, &matrix.structure, &pattern.rows)?;
        let (sources, given) = diagonal_of(shop, &pattern.rows)?;
        if given.is_empty() {
            return Ok((None, given));
        }
        verdict.check(&values, &sources, None);
        verdict.check_finite(&values, &pattern.rows);
        verdict.pick(&given.whole(), &values, Some(&sources), Change::Keep);
        drop(sources);
        let (checked, span) = (verdict.submit(queue, ErrorKind::ZeroPivot), Spans::of(queue, given.whole()).await?);
        checked.await.map_err(|error| match error.pivot() {
            Some(pivot @ Pivot { row, fault: PivotFault::NotFinite }) => Error::at_pivot(ErrorKind::Breakdown, pivot)
                .saying(format!("row {row} (counted from 0) has an entry that is infinite or NaN")),
            _ => error,
        })?;
        let (diagonal, middle) =
            (shop.numbers(given.len())?, (normal_exponent(span.least) + normal_exponent(span.greatest)) >> 1);
        queue.pointwise(Pointwise { exponent: -middle, ..Pointwise::from(given.whole(), diagonal.whole()) })?;
        let scaling = Scaling { below: Some(&given), shift: SHIFTS[0] * S::TYPE.epsilon(), ..Scaling::NONE };
        Ok((Some(Self { matrix: scaling.of(shop, pattern, &matrix.values)?, diagonal }), given))
    }

    /// A zero on this diagonal belongs to a vector that its aggregate has dropped. Its row and column are zero too.
    pub fn coarse(shop: &Workshop, matrix: Csr<S>) -> Result<Self> {
        let (sources, diagonal) = diagonal_of(shop, &matrix.structure.rows)?;
        let mut verdict = Verdict::new(shop.queue, &matrix.structure, &matrix.structure.rows)?;
        verdict.pick(&diagonal.whole(), &matrix.values.whole(), Some(&sources), Change::Keep);
        shop.queue.submit(&verdict.ops)?;
        drop((verdict, sources));
        let matrix = Scaling { below: Some(&diagonal), ..Scaling::NONE }.of(shop, &matrix.structure, &matrix.values)?;
        Ok(Self { matrix, diagonal })
    }
}

/// `c` goes down as `D⁻¹ Pᴴ D c`, with the diagonals of the two levels, and a correction comes up as `P x`.
pub(super) struct Transfer<S: Field> {
    pub prolongator: Csr<S>,
    pub restrictor: Csr<S>,
}

pub(super) enum Role<S: Field> {
    /// By this inverse.
    Solved(Csr<S>),
    /// With these factors of the smoother, which are on the device so that recordings see an update.
    Smoothed(Buffer<S>),
}

pub(super) struct Level<S: Field> {
    pub matrix: Csr<S>,
    /// An estimate of M's spectral radius, unless it is solved.
    pub radius: f64,
    pub role: Role<S>,
    pub transfer: Option<Transfer<S>>,
}

fn not_definite(depth: usize) -> Error {
    error!(Breakdown, "level {depth} has values that are not finite, since the matrix is singular or far from definite")
}

impl<S: Field> Level<S> {
    /// It has no transfer yet. `factors` gives those of the smoother for a spectral radius.
    pub async fn new(
        shop: &Workshop<'_>,
        matrix: Csr<S>,
        depth: usize,
        factors: impl Fn(f64) -> [f64; 2],
    ) -> Result<Self> {
        if matrix.nrows() <= LARGEST_INVERSE {
            let inverse = inverse(shop, &matrix)?;
            let is_sound = Spans::of(shop.queue, inverse.values.whole()).await?.greatest.is_finite();
            let level = Self { matrix, radius: 1.0, role: Role::Solved(inverse), transfer: None };
            return is_sound.then_some(level).ok_or_else(|| not_definite(depth));
        }
        let radius = spectral_radius(shop, &matrix).await?.ok_or_else(|| not_definite(depth))?;
        let role = Role::Smoothed(shop.queue.upload(&factors(radius).map(S::narrow))?);
        Ok(Self { matrix, radius, role, transfer: None })
    }

    /// Everything that a cycle reads of it, and that an update changes.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer<S>> {
        let own = match &self.role {
            Role::Solved(inverse) => &inverse.values,
            Role::Smoothed(factors) => factors,
        };
        let transfer = self.transfer.iter().flat_map(|it| [&it.prolongator.values, &it.restrictor.values]);
        [&self.matrix.values, own].into_iter().chain(transfer)
    }
}

fn inverse<S: Field>(shop: &Workshop, matrix: &Csr<S>) -> Result<Csr<S>> {
    let (rows, n) = (&matrix.structure.rows, matrix.nrows());
    let inverse = shop.numbers(n * n)?;
    shop.run(Op::Invert(Invert {
        ty: S::TYPE,
        offsets: rows.offsets.clone(),
        columns: rows.columns.clone(),
        values: matrix.values.memory.clone(),
        work: shop.numbers::<S>(2 * n * n)?.memory,
        inverse: inverse.memory.clone(),
        shift: Factor::Host((SHIFTS[1] * S::TYPE.epsilon()).into()),
        n,
    }))?;
    let dense = shop.even_rows(n, n, Expansion { times: 0, cycle: n, ..Expansion::COUNTING })?;
    Ok(Csr::with(Arc::new(Structure::new(shop.queue, dense, n, n > LONG_ROW)?), inverse))
}

/// There is none if the powers are not finite.
async fn spectral_radius<S: Field>(shop: &Workshop<'_>, matrix: &Csr<S>) -> Result<Option<f64>> {
    let (queue, mut spans) = (shop.queue, Spans::new(shop.queue, S::TYPE, 2)?);
    let (mut x, mut y) = (shop.ones::<S>(matrix.nrows())?, shop.numbers(matrix.nrows())?);
    queue.pointwise(Pointwise { jitter: 1, ..Pointwise::on(x.whole()) })?;
    for steps in POWER_STEPS {
        for _ in 0..steps {
            queue.spmv(S::narrow(POWER_SCALE), matrix, &x, S::ZERO, &mut y)?;
            std::mem::swap(&mut x, &mut y);
        }
        spans.add(x.whole())?;
    }
    let spans = spans.read().await?;
    let growth = libm::pow(spans[1].greatest / spans[0].greatest, f64::from(POWER_STEPS[1]).recip());
    // The eigenvalues of a matrix with ones on its diagonal have a mean of 1.
    Ok(spans[1].greatest.is_finite().then_some((growth / POWER_SCALE).max(1.0)))
}
