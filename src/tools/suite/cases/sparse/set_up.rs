//! What the device works out from a pattern: its checks, its tiles, its levels and its colours.

use super::support::{applied, stops_at};
use crate::ErrorKind::{Breakdown, InvalidArgument, ZeroPivot};
use crate::tools::suite::checked::{Checked, Fault, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::patterns::{Pattern, square};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values, rebuilt};
use crate::tools::suite::oracle::judge_factors;
use crate::{
    Csr, Diagonal, HostCsr, Ic0, Ilu0, IndexBase, Jacobi, Operator, PivotFault, Queue, RowOrder, Triangle, Triangular,
};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("set-up/faulty-indices", faulty_indices),
        Case::quick("set-up/tile-edges", tile_edges),
        Case::quick("set-up/segment-edges", segment_edges),
        Case::quick("set-up/values-at-the-call", values_at_the_call),
        Case::quick("set-up/equal-patterns", equal_patterns),
        Case::quick("set-up/multicolour/faults", multicolour_faults),
    ];
    for (i, pattern) in Pattern::ALL.into_iter().enumerate() {
        let level = if matches!(pattern, Pattern::Grid2d | Pattern::Uneven) { Level::Quick } else { Level::Full };
        let id = format!("set-up/multicolour/{pattern:?}").to_lowercase();
        cases.push(Case::new(level, id, async move |trial| multicolour(trial, pattern, i % 2 == 0).await));
    }
    cases
}

async fn built(
    q: &Queue,
    shape: (u64, u64),
    offsets: &[i32],
    indices: &[i64],
    values: &[f32],
) -> crate::Result<Csr<f32>> {
    Csr::from_device(q, shape, &q.upload(offsets)?, &q.upload(indices)?, &q.upload(values)?, IndexBase::One).await
}

/// With any one number changed, the device makes of the arrays what the host does.
async fn faulty_indices(trial: &mut Trial<'_>) -> Checked {
    let (q, values) = (trial.q, [1.0, 2.0, 3.0, 4.0, 5.0]);
    let (offsets, indices) = ([1, 3, 3, 6], [2, 4, 1, 2, 3]);
    let of_offsets = [(0, 0), (0, 2), (1, 4), (1, 2), (2, 7), (2, i32::MIN), (3, 5)]
        .map(|(i, offset)| (std::array::from_fn(|j| if i == j { offset } else { offsets[j] }), indices));
    let of_indices = [(0, 0), (0, 4), (1, 5), (2, -1), (3, 1), (4, 3 + (1 << 32)), (4, 4)]
        .map(|(i, index)| (offsets, std::array::from_fn(|j| if i == j { index } else { indices[j] })));
    for (offsets, indices) in of_offsets.into_iter().chain(of_indices) {
        let got = built(q, (3, 4), &offsets, &indices, &values).await;
        match HostCsr::from_parts((3, 4), &offsets, &indices, &values, IndexBase::One) {
            Ok(wanted) => same(&[got?.read(q).await?], &[wanted])?,
            Err(error) => drop(refused(got, InvalidArgument, &error.to_string())?),
        }
    }
    Ok(())
}

/// Rows that end just before, at and after the end of a tile, a row over several, and tiles with no entries.
async fn tile_edges(trial: &mut Trial<'_>) -> Checked {
    use crate::op::{LONG_ROW, TILE_STRIDE};
    let (q, stride, long) = (trial.q, TILE_STRIDE as i64, LONG_ROW as i64);
    let mut lengths = vec![stride - 1, stride, stride - 3, long + 1, stride - long - 4, long, 3 * stride, 1];
    lengths.extend(
        [0].repeat(2 * stride as usize).into_iter().chain([long + 1; 30]).chain([long; 30]).chain([2 * stride]),
    );
    let ends = lengths.iter().scan(1, |end, &len| Some(std::mem::replace(end, *end + len as i32) + len as i32));
    let offsets = Vec::from_iter([1].into_iter().chain(ends));
    let (indices, shape) =
        (Vec::from_iter(lengths.iter().flat_map(|&len| 1..=len)), (lengths.len() as u64, 3 * TILE_STRIDE));
    let a = built(q, shape, &offsets, &indices, &vec![1.0; indices.len()]).await?;
    let (x, mut y) = (q.upload(&Vec::from_iter((1..=3 * stride).map(|i| i as f32)))?, q.full(shape.0, 1.0)?);
    q.spmv(1.0, &a, &x, 1.0, &mut y)?;
    same(&q.read(&y).await?, &Vec::from_iter(lengths.iter().map(|len| (1 + len * (len + 1) / 2) as f32)))?;
    let mut sums = q.full(shape.1, f32::NAN)?;
    a.t().multiply(q, 1.0, &q.full(shape.0, 1.0)?, 0.0, &mut sums)?;
    let holders = |column| lengths.iter().filter(|&&len| len > column).count() as f32;
    same(&q.read(&sums).await?, &Vec::from_iter((0..3 * stride).map(holders)))
}

/// Rows of each length about where another slot or segment begins, up to one whose segments have segments.
async fn segment_edges(trial: &mut Trial<'_>) -> Checked {
    const FIRST: u64 = 2300;
    let (q, lengths) = (trial.q, [4, 5, 7, 8, 63, 64, 65, 127, 128, 2080, 2081, FIRST]);
    let n = FIRST + lengths.len() as u64;
    let beside = (FIRST..).zip(lengths).flat_map(|(row, len)| (row - len..row).map(move |col| (row, col, -1.0)));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<f32>) = beside.chain((0..n).map(|i| (i, i, 1.0))).collect();
    let wanted = Vec::from_iter((0..n).map(|i| (i % 11) as f32));
    let lower = HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
    let backwards = |indices: &[u64]| Vec::from_iter(indices.iter().map(|i| n - 1 - i));
    let upper =
        HostCsr::from_triplets((n, n), &backwards(&rows), &backwards(&cols), &values, IndexBase::Zero)?.upload(q)?;
    for (a, triangle) in [(lower, Triangle::Lower), (upper, Triangle::Upper)] {
        let plan = Triangular::new(&a, triangle).analyze(q).await?;
        same(&applied(q, &plan, &applied(q, &a, &wanted).await?).await?, &wanted)?;
    }
    Ok(())
}

/// A set-up goes on after its call has returned, and must not see what later calls write.
async fn values_at_the_call(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let mut a = square::<f32>(&[0, 1, 3], &[0, 0, 1], &[2.0, 1.0, 4.0])?.upload(q)?;
    let lower = Triangular::new(&a, Triangle::Lower).fresh();
    let (plan, snapshot, ilu) = (lower.analyze(q), lower.snapshot().analyze(q), Ilu0::factor(q, &a));
    a.set_values(q, &q.full(3, 1.0)?)?;
    same(&applied(q, &snapshot.await?, &[2.0, 13.0]).await?, &[1.0, 3.0])?;
    same(&applied(q, &ilu.await?, &[2.0, 13.0]).await?, &[1.0, 3.0])?;
    refused(plan.await?.solve_in_place(q, 1.0, &mut q.zeros::<f32>(2)?), InvalidArgument, "new values").map(drop)
}

/// An update compares the patterns on the device, once the one that was analysed has no matrix left.
async fn equal_patterns(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let matrix = async |indices: [i64; 4], diagonal| {
        built(q, (3, 3), &[1, 2, 3, 5], &indices, &[diagonal, diagonal, 0.0, diagonal]).await
    };
    let first = matrix([1, 2, 1, 3], 1.0).await?;
    let mut plan = Triangular::new(&first, Triangle::Lower).analyze(q).await?;
    let mut jacobi = Jacobi::new(q, &first).await?;
    drop(first);
    let (equal, other) = (matrix([1, 2, 1, 3], 2.0).await?, matrix([1, 2, 2, 3], 4.0).await?);
    plan.update(q, &equal).await.and(jacobi.update(q, &equal).await)?;
    refused(plan.update(q, &other).await, InvalidArgument, "another pattern")?;
    refused(jacobi.update(q, &other).await, InvalidArgument, "another pattern")?;
    same(&applied(q, &plan, &[2.0, 4.0, 6.0]).await?, &[1.0, 2.0, 3.0])?;
    same(&applied(q, &jacobi, &[2.0, 4.0, 6.0]).await?, &[1.0, 2.0, 3.0])
}

/// The first colour that no earlier neighbour has, up to the last one, and then the rows in order of those.
fn greedy_order(matrix: &HostCsr<f32>) -> Vec<u32> {
    let mut earlier = vec![Vec::new(); matrix.nrows() as usize];
    matrix
        .triplets()
        .filter(|(i, j, _)| i != j)
        .for_each(|(i, j, _)| earlier[i.max(j) as usize].push(i.min(j) as usize));
    let mut colours = Vec::new();
    for rows in earlier {
        colours.push((0..31).find(|&colour| rows.iter().all(|&row| colours[row] != colour)).unwrap_or(31));
    }
    let mut order = Vec::from_iter(0..colours.len() as u32);
    order.sort_by_key(|&row| colours[row as usize]);
    order
}

async fn multicolour(trial: &mut Trial<'_>, pattern: Pattern, cholesky: bool) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let matrix = if cholesky { pattern.definite::<f32>(1, rng) } else { pattern.matrix::<f32>(1, rng) }?;
    // Entries on one side alone must keep rows apart too.
    let kept = matrix.triplets().filter(|(row, col, _)| cholesky || col >= row || (row + col) % 3 != 0);
    let matrix = rebuilt(&matrix, kept.map(|(row, col, value)| (row, col, f64::from(value).into())))?;
    let (a, b) = (matrix.upload(q)?, Sample::<f32>::new(Grid::packed(1, matrix.nrows(), 1), Values::Random, rng).data);
    let check = async |operator: &dyn Operator<f32>, factors: &Csr<f32>, order: Option<&crate::Buffer<u32>>| {
        let order = q.read(order.ok_or_else(|| Fault::Failed("it has no order".into()))?).await?;
        same(&order, &greedy_order(&matrix))?;
        let mut places = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &row)| places[row as usize] = place);
        let moved =
            matrix.triplets().map(|(i, j, value)| (places[i as usize], places[j as usize], f64::from(value).into()));
        judge_factors(&rebuilt(&matrix, moved)?, &factors.read(q).await?)?;
        let lower = Triangular::new(factors, Triangle::Lower).diagonal(Diagonal::Unit).analyze(q).await?;
        let upper = Triangular::new(factors, Triangle::Upper).analyze(q).await?;
        let in_order = |values: &[f32]| Vec::from_iter(order.iter().map(|&row| values[row as usize]));
        let wanted = applied(q, &upper, &applied(q, &lower, &in_order(&b)).await?).await?;
        same(&in_order(&applied(q, operator, &b).await?), &wanted)
    };
    if cholesky {
        let mut ic = Ic0::options().order(RowOrder::Multicolour).factor(q, &a).await?;
        ic.update(q, &a).await?;
        return check(&ic, ic.factors(), ic.order()).await;
    }
    let ilu = Ilu0::options().order(RowOrder::Multicolour).factor(q, &a).await?;
    check(&ilu, ilu.factors(), ilu.order()).await
}

/// The middle row of three comes last, and an error must still call it row 1.
async fn multicolour_faults(trial: &mut Trial<'_>) -> Checked {
    let (q, options) = (trial.q, Ilu0::options().order(RowOrder::Multicolour));
    let singular = square::<f32>(&[0, 2, 5, 7], &[0, 1, 0, 1, 2, 1, 2], &[1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0])?;
    stops_at(options.factor(q, &singular.upload(q)?).await, Breakdown, 1, PivotFault::Zero)?;
    let holed = square::<f32>(&[0, 2, 4, 6], &[0, 1, 0, 2, 1, 2], &[1.0; 6])?;
    stops_at(options.factor(q, &holed.upload(q)?).await, ZeroPivot, 1, PivotFault::Missing)?;
    let nothing = options.factor(q, &square::<f32>(&[0], &[], &[])?.upload(q)?).await?;
    same(&applied(q, &nothing, &[]).await?, &[])
}
