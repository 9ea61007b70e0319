//! Seeded inputs on the host, with index arithmetic of their own.

use fastrand::Rng;

use crate::tools::suite::checked::{Checked, ensure};
use crate::{Complex64, Element, ElementType, Field, HostCsr, IndexBase, MatLayout, Result, VecLayout};

/// Where a batch of matrices lies in an array: `sizes` and `strides` are by entry, row and column.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Grid {
    pub sizes: [u64; 3],
    pub strides: [i64; 3],
    /// The position of the first element.
    pub offset: u64,
    /// The length of the array, guards included.
    pub len: u64,
    /// The entries, of which there are an odd number, lie out of order, as only a list of offsets can say.
    pub shuffled: bool,
}

/// The ways of storing a matrix that lead kernels down different paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// Row-major with every line on a 32-byte boundary.
    RowAligned,
    ColAligned,
    /// Row-major with an odd offset and leading dimension.
    RowOdd,
    ColOdd,
    /// No stride is 1, and both are negative.
    Backwards,
}

impl Storage {
    pub const ALL: [Self; 5] = [Self::RowAligned, Self::ColAligned, Self::RowOdd, Self::ColOdd, Self::Backwards];
}

/// Poisoned elements before and after a guarded grid.
const GUARD: u64 = 16;

impl Grid {
    /// Row-major matrices with no gaps and no guards.
    pub fn packed(count: u64, rows: u64, cols: u64) -> Self {
        Self {
            sizes: [count, rows, cols],
            strides: [(rows * cols) as i64, cols as i64, 1],
            offset: 0,
            len: count * rows * cols,
            shuffled: false,
        }
    }

    /// Any strides, with guards at both ends.
    pub(crate) fn guarded(sizes: [u64; 3], strides: [i64; 3], skew: u64) -> Self {
        let reach = |i: usize| sizes[i].saturating_sub(1) as i64 * strides[i];
        let before = (0..3).map(|i| reach(i).min(0).unsigned_abs()).sum::<u64>();
        let after = (0..3).map(|i| reach(i).max(0) as u64).sum::<u64>();
        let offset = GUARD + skew + before;
        Self { sizes, strides, offset, len: offset + after + 1 + GUARD, shuffled: false }
    }

    pub(crate) fn stored(storage: Storage, count: u64, rows: u64, cols: u64) -> Self {
        let (pitch, step, skew) = match storage {
            Storage::ColAligned => return Self::stored(Storage::RowAligned, count, cols, rows).t(),
            Storage::ColOdd => return Self::stored(Storage::RowOdd, count, cols, rows).t(),
            Storage::RowAligned => ((cols + 1).next_multiple_of(16) as i64, 1, 0),
            Storage::RowOdd => ((cols | 1) as i64, 1, 1),
            Storage::Backwards => (-2 * cols as i64 - 1, -2, 0),
        };
        Self::guarded([count, rows, cols], [pitch * rows as i64, pitch, step], skew)
    }

    /// The same array, seen as the transposes.
    #[must_use]
    pub fn t(self) -> Self {
        let ([count, rows, cols], [batch, row, col]) = (self.sizes, self.strides);
        Self { sizes: [count, cols, rows], strides: [batch, col, row], ..self }
    }

    /// The first entry, repeated.
    pub(crate) fn broadcast(self) -> Self {
        Self { strides: [0, self.strides[1], self.strides[2]], ..self }
    }

    pub(crate) fn at(&self, entry: u64, row: u64, col: u64) -> usize {
        let [batch, down, across] = self.strides;
        let entry = if self.shuffled { (2 * entry + 1) % self.sizes[0] } else { entry };
        (self.offset as i64 + entry as i64 * batch + row as i64 * down + col as i64 * across) as usize
    }

    pub(crate) fn for_each(&self, mut visit: impl FnMut(u64, u64, u64)) {
        let [count, rows, cols] = self.sizes;
        // In memory order, which matters at gigabytes.
        let by_rows = self.strides[2].unsigned_abs() <= self.strides[1].unsigned_abs();
        for entry in 0..count {
            match by_rows {
                true => (0..rows).for_each(|row| (0..cols).for_each(|col| visit(entry, row, col))),
                false => (0..cols).for_each(|col| (0..rows).for_each(|row| visit(entry, row, col))),
            }
        }
    }

    /// The grid as the library describes it.
    pub fn matrices(&self) -> MatLayout {
        let ([count, rows, cols], [batch, row, col]) = (self.sizes, self.strides);
        MatLayout::strided(rows, cols, row, col).offset(self.offset).batched(count, batch)
    }

    /// The layout of the lowest entry, and how far past it each entry lies.
    pub(crate) fn listed(&self) -> (Self, Vec<u64>) {
        let starts = (0..self.sizes[0]).map(|entry| self.at(entry, 0, 0) as u64);
        let offset = starts.clone().min().unwrap_or(0);
        (
            Self { sizes: [1, self.sizes[1], self.sizes[2]], offset, ..*self },
            starts.map(|start| start - offset).collect(),
        )
    }

    /// Its first columns, as vectors.
    pub fn vectors(&self) -> VecLayout {
        VecLayout::strided(self.sizes[1], self.strides[1]).offset(self.offset).batched(self.sizes[0], self.strides[0])
    }
}

/// What a sample holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// From -2 to 2, so that sums are exact.
    Integers,
    /// Uniform in (-1, 1), away from f16's subnormals, which a driver may flush.
    Random,
    /// NaN, which must never get through.
    Poison,
}

impl Values {
    #[inline]
    fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Integers => rng.i8(-2..=2).into(),
            Self::Random => {
                let value = rng.i64(..) as f64 / 2f64.powi(63);
                if value.abs() < 1e-4 { 0.5 } else { value }
            }
            Self::Poison => f64::NAN,
        }
    }

    #[inline]
    fn draw_for(self, ty: ElementType, rng: &mut Rng) -> Complex64 {
        Complex64::new(self.draw(rng), if ty.is_complex() { self.draw(rng) } else { 0.0 })
    }
}

/// A grid and its array. Whatever lies outside the grid is NaN.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Sample<T> {
    pub grid: Grid,
    pub data: Vec<T>,
}

impl<T: Element> Sample<T> {
    /// Draws every element of the grid.
    pub fn new(grid: Grid, values: Values, rng: &mut Rng) -> Self {
        Self::from_fn(grid, |_, _, _| values.draw_for(T::TYPE, rng))
    }

    /// `value` takes the entry, row and column.
    pub fn from_fn<V: Into<Complex64>>(grid: Grid, mut value: impl FnMut(u64, u64, u64) -> V) -> Self {
        let mut data = vec![T::narrow(f64::NAN); grid.len as usize];
        grid.for_each(|entry, row, col| data[grid.at(entry, row, col)] = T::narrow(value(entry, row, col)));
        Self { grid, data }
    }

    #[inline]
    pub(crate) fn get(&self, entry: u64, row: u64, col: u64) -> Complex64 {
        self.data[self.grid.at(entry, row, col)].widen()
    }

    /// Fills what lies outside the grid with a number, on which a stray NaN shows too.
    pub(crate) fn guarded(self) -> Self {
        let mut data = vec![T::narrow(-7.0); self.data.len()];
        self.grid
            .for_each(|entry, row, col| data[self.grid.at(entry, row, col)] = self.data[self.grid.at(entry, row, col)]);
        Self { data, ..self }
    }

    /// This output as it came back, once everything outside its grid is seen to have kept its bits.
    pub(crate) fn updated(&self, data: Vec<T>) -> Checked<Self> {
        let mut restored = data.clone();
        self.grid.for_each(|entry, row, col| {
            let at = self.grid.at(entry, row, col);
            restored[at] = self.data[at];
        });
        let stray = restored.iter().zip(&self.data).position(|(x, y)| bytemuck::bytes_of(x) != bytemuck::bytes_of(y));
        ensure!(stray.is_none(), "position {} lies outside the output but was written", stray.unwrap_or(0));
        Ok(Self { grid: self.grid, data })
    }
}

/// Values of a type chosen at run time, in the one type that holds them all.
pub(crate) type Wide = Sample<Complex64>;

impl Wide {
    pub(crate) fn map(&self, change: impl Fn(Complex64) -> Complex64) -> Self {
        Self { grid: self.grid, data: self.data.iter().copied().map(change).collect() }
    }

    pub(crate) fn of(ty: ElementType, grid: Grid, values: Values, rng: &mut Rng) -> Self {
        Self::from_fn(grid, |_, _, _| ty.round(values.draw_for(ty, rng)))
    }
}

/// A matrix with values from (-1, 1) at the given places off the diagonal. A diagonal entry's size is 1
/// plus the absolute sums of its row and, if `both_ways`, of its column, so that solves stay bounded.
pub fn dominant<S: Field>(
    n: u64,
    places: impl IntoIterator<Item = (u64, u64)>,
    both_ways: bool,
    rng: &mut Rng,
) -> Result<HostCsr<S>> {
    let (mut rows, mut cols): (Vec<_>, Vec<_>) = places.into_iter().filter(|(row, col)| row != col).unzip();
    let mut values: Vec<_> = rows.iter().map(|_| Values::Random.draw_for(S::TYPE, rng)).collect();
    let mut diagonal = vec![1.0f64; n as usize];
    for (i, value) in values.iter().enumerate() {
        diagonal[rows[i] as usize] += value.norm();
        diagonal[cols[i] as usize] += if both_ways { value.norm() } else { 0.0 };
    }
    rows.extend(0..n);
    cols.extend(0..n);
    let mut phase =
        || if S::TYPE.is_complex() { Complex64::cis(rng.f64() * std::f64::consts::TAU) } else { Complex64::ONE };
    values.extend(diagonal.into_iter().map(|size| size * phase()));
    HostCsr::from_triplets(
        (n, n),
        &rows,
        &cols,
        &values.into_iter().map(S::narrow).collect::<Vec<_>>(),
        IndexBase::Zero,
    )
}

/// A matrix of the same shape from these entries.
pub(crate) fn rebuilt<S: Field>(
    like: &HostCsr<S>,
    entries: impl Iterator<Item = (u64, u64, Complex64)>,
) -> Result<HostCsr<S>> {
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
        entries.map(|(row, col, value)| (row, col, S::narrow(value))).collect();
    HostCsr::from_triplets((like.nrows(), like.ncols()), &rows, &cols, &values, IndexBase::Zero)
}

/// The strict lower pattern of the Laplacian on a grid with these sides.
pub fn stencil(sides: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    (0..sides.iter().product()).flat_map(move |row| {
        let strides = sides.iter().scan(1, |next, &side| Some((std::mem::replace(next, *next * side), side)));
        strides.filter(move |(stride, side)| row / stride % side > 0).map(move |(stride, _)| (row, row - stride))
    })
}
