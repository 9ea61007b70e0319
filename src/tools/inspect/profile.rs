//! The properties of a square matrix from which a solver is chosen. They take one pass over its entries.

use crate::base::error::{Result, zeroed_vec};
use crate::{Complex64, Field, HostCsr};

/// A row is nearly dominant if its other entries add up to at most this many times its diagonal one.
const NEARLY: f64 = 1.6;

/// A row's couplings are mostly negative if those that are make up this share of them.
const MOSTLY: f64 = 0.75;

/// Assembly may leave the two triangles this many roundings apart.
const ROUNDINGS: f64 = 64.0;

/// Counts are of rows. A *coupling* is an entry off the diagonal.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Profile {
    pub rows: u64,
    pub entries: u64,
    pub longest_row: u64,
    /// Those of a solve with the lower triangle.
    pub levels: u64,
    /// The first row with an entry that is infinite or NaN.
    pub not_finite: Option<u64>,
    /// The first row with no entry but zeros.
    pub empty_row: Option<u64>,
    /// To within rounding.
    pub is_hermitian: bool,
    /// Whether the sum of all entries is below zero, as that of a positive definite matrix never is.
    pub has_negative_sum: bool,
    /// By their diagonal entries. A missing one is zero, and one that is far from real is none of these.
    pub positive: u64,
    pub negative: u64,
    pub zero: u64,
    pub nearly_dominant: u64,
    /// Nearly dominant, with a positive diagonal entry and mostly negative couplings.
    pub diffusive: u64,
    /// The couplings add up to at most this multiple of the diagonal entry in every row, or else in every column.
    pub coupling: f64,
}

/// Sums over the couplings of a row, and of the column with its number.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Line {
    diagonal: Complex64,
    across: f64,
    down: f64,
    negative: f64,
    /// An element of `(A - Aᴴ) w`, for a w that looks random.
    asymmetry: Complex64,
    entries: u32,
    level: u32,
}

fn weight(index: u64) -> f64 {
    0.5 + 0.5 * fastrand::Rng::with_seed(index).f64()
}

impl Profile {
    /// # Errors
    /// `OutOfMemory`.
    pub fn of<S: Field>(matrix: &HostCsr<S>) -> Result<Self> {
        let (rows, entries) = (matrix.nrows(), matrix.nnz());
        let (mut lines, mut this) =
            (zeroed_vec::<Line>(rows)?, Self { rows, entries, is_hermitian: true, ..Self::default() });
        let (mut sum, mut magnitude) = (0.0, 0.0);
        for (row, col, value) in matrix.triplets() {
            let (value, other) = (value.widen(), &mut lines[col as usize]);
            let (size, after) = (if S::TYPE.is_complex() { value.norm() } else { value.re.abs() }, other.level + 1);
            this.not_finite = this.not_finite.or((!value.is_finite()).then_some(row));
            (sum, magnitude) = (sum + value.re, magnitude + size);
            if row == col {
                other.diagonal = value;
                continue;
            }
            (other.down, other.asymmetry) = (other.down + size, other.asymmetry - value.conj() * weight(row));
            let own = &mut lines[row as usize];
            (own.across, own.asymmetry) = (own.across + size, own.asymmetry + value * weight(col));
            (own.negative, own.entries) = (own.negative + (-value.re).max(0.0), own.entries + 1);
            own.level = own.level.max(if col < row { after } else { 0 });
        }
        // A singular matrix's sum may be zero, and then the digits that a file leaves out decide its sign.
        this.has_negative_sum = sum < -1e-5 * magnitude;
        this.empty_row =
            (0..).zip(&lines).find(|(_, it)| it.across == 0.0 && it.diagonal == Complex64::ZERO).map(|it| it.0);
        lines.iter().for_each(|line| this.count(line, ROUNDINGS * S::TYPE.epsilon()));
        let largest =
            |of: fn(&Line) -> f64| lines.iter().map(|line| of(line) / line.diagonal.norm()).fold(0.0, f64::max);
        this.coupling =
            if this.zero > 0 { f64::INFINITY } else { largest(|line| line.across).min(largest(|line| line.down)) };
        Ok(this)
    }

    fn count(&mut self, line: &Line, rounding: f64) {
        let (diagonal, size) = (line.diagonal, line.diagonal.norm());
        let (is_positive, is_nearly_dominant) = (diagonal.re > 0.99 * size, size > 0.0 && line.across <= NEARLY * size);
        self.longest_row = self.longest_row.max(u64::from(line.entries) + 1);
        self.levels = self.levels.max(u64::from(line.level) + 1);
        self.is_hermitian &=
            line.asymmetry.norm() <= rounding * line.across.min(line.down) && diagonal.im.abs() <= rounding * size;
        self.positive += u64::from(is_positive);
        self.negative += u64::from(diagonal.re < -0.99 * size);
        self.zero += u64::from(size == 0.0);
        self.nearly_dominant += u64::from(is_nearly_dominant);
        self.diffusive += u64::from(is_positive && is_nearly_dominant && line.negative >= MOSTLY * line.across);
    }
}
