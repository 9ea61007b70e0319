//! Dense matrices on the host, to and from Matrix Market files.

use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use super::reader;
use super::rounding::{Beside, Entry, Rounding};
use super::source::{Order, Source, check_claim};
use crate::base::element::{Element, ElementType};
use crate::base::error::{Result, check_room, require, zeroed_vec};
use crate::base::layout::MatLayout;

/// Expanding a coordinate file: this many elements are free, and this many more for each entry.
const ELEMENTS_ALLOWED: [u64; 2] = [1 << 24, 1 << 14];

/// A dense column-major matrix on the host, as Matrix Market's array format has it.
///
/// ```
/// use wavelin::HostMatrix;
///
/// let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 -1\n";
/// let a = HostMatrix::<f32>::read_mtx(text.as_bytes())?;
/// assert_eq!(a.values(), [4.0, -1.0, -1.0, 0.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HostMatrix<T> {
    nrows: u64,
    ncols: u64,
    values: Vec<T>,
}

impl<T: Element> HostMatrix<T> {
    /// From values that go column by column.
    ///
    /// # Errors
    /// `InvalidArgument` unless there are `nrows * ncols` of them.
    pub fn from_col_major((nrows, ncols): (u64, u64), values: Vec<T>) -> Result<Self> {
        let len = values.len() as u64;
        require!(nrows.checked_mul(ncols) == Some(len), "a {nrows}x{ncols} matrix cannot be made of {len} values");
        Ok(Self { nrows, ncols, values })
    }

    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.nrows
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.ncols
    }

    /// The values, column by column.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The values, column by column, without a copy.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    /// The layout of [`values`](Self::values), for viewing them once uploaded.
    pub fn layout(&self) -> MatLayout {
        MatLayout::col_major(self.nrows, self.ncols)
    }

    /// Reads Matrix Market text, plain or gzipped. A coordinate file is expanded, with its duplicates summed.
    ///
    /// # Errors
    /// `Parse` with the place and the cause, also for a value too large for the type, or one that would
    /// become zero with none much larger in the matrix. `OutOfMemory` or `Io`. `Unsupported` past a limit on
    /// size, which the message names.
    pub fn read_mtx(input: impl Read) -> Result<Self> {
        Self::from_source(reader::open(input, reader::UNNAMED)?, Beside::Any)
    }

    /// As [`read_mtx`](Self::read_mtx), from a file.
    ///
    /// # Errors
    /// As for [`read_mtx`](Self::read_mtx), naming the file.
    pub fn open_mtx(path: impl AsRef<Path>) -> Result<Self> {
        super::open(path.as_ref(), |source| Self::from_source(source, Beside::Any))
    }

    pub(super) fn from_source(source: Source, beside: Beside) -> Result<Self> {
        let ((nrows, ncols), order) = (source.shape, source.order);
        let (in_order, mut rounding) =
            (!matches!(order, Order::Scattered | Order::Listed), Rounding::new(T::TYPE, beside));
        // Nothing is allocated on the header's word: the entries come first.
        let (mut values, mut placed) = (Vec::new(), Vec::new());
        // A growing vector may take twice what it holds.
        let bytes_each = 2 * if in_order { size_of::<T>() } else { size_of::<Entry>() } as u64;
        let tally = source.read(T::TYPE, bytes_each, &mut |row, col, value| {
            match in_order {
                true => values.push(T::narrow(rounding.round((row, col, value))?)),
                false => placed.push((row, col, value)),
            }
            Ok(())
        })?;
        check_claim((nrows, ncols), nrows.saturating_mul(ncols), tally.entries, ELEMENTS_ALLOWED)?;
        if !in_order {
            (values, rounding.from_finite) = (zeroed_vec(nrows * ncols)?, tally.all_finite);
            // Duplicates are summed in the order given, and rounded once. A stable sort takes memory.
            check_room(size_of_val(&placed[..]) as u64)?;
            placed.sort_by_key(|&(row, col, _)| (col, row));
            for same in placed.chunk_by(|x, y| (x.0, x.1) == (y.0, y.1)) {
                let (row, col, sum) = same[1..].iter().fold(same[0], |(row, col, sum), it| (row, col, sum + it.2));
                values[(col * nrows + row) as usize] = T::narrow(rounding.round((row, col, sum))?);
            }
        } else if order != Order::Columns {
            let by_rows = std::mem::replace(&mut values, zeroed_vec(nrows * ncols)?);
            (0..).zip(by_rows).for_each(|(i, value)| values[(i % ncols * nrows + i / ncols) as usize] = value);
        }
        let matrix = Self { nrows, ncols, values };
        rounding.finish(matrix.entries()).map(|()| matrix)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..).zip(&self.values).map(|(i, value)| (i % self.nrows, i / self.nrows, value.widen()))
    }

    /// Writes the array format, with enough digits to read back the same bits. Narrow types are
    /// written as their `f32` value.
    ///
    /// # Errors
    /// `Io`.
    pub fn write_mtx(&self, output: impl Write) -> Result<()> {
        Ok(write_mtx(self, output)?)
    }

    /// As [`write_mtx`](Self::write_mtx), to a file, gzipped if its name ends in `.gz`. The file is
    /// replaced in one step, so a failure leaves what was there.
    ///
    /// # Errors
    /// `Io`, naming the file.
    pub fn save_mtx(&self, path: impl AsRef<Path>) -> Result<()> {
        super::save(path.as_ref(), |file| write_mtx(self, file))
    }
}

/// A result in its compute type, rounded to `ty` as a device rounds it, and the number of values that saturated.
///
/// # Errors
/// `Parse` for a value that overflows, or that underflows to zero with none much larger beside it.
#[cfg(feature = "cli")]
pub fn round_result<S: crate::base::element::Field>(
    result: &HostMatrix<S>,
    ty: ElementType,
) -> Result<(HostMatrix<S>, usize)> {
    let (mut rounding, mut saturated) = (Rounding::new(ty, Beside::Any), 0);
    let mut values = zeroed_vec::<S>(result.values().len() as u64)?;
    for (slot, (row, col, mut value)) in values.iter_mut().zip(result.entries()) {
        saturated += usize::from(value.re.abs() > rounding.ceiling);
        value.re = value.re.clamp(-rounding.ceiling, rounding.ceiling);
        *slot = S::narrow(rounding.round((row, col, value))?);
    }
    let rounded = HostMatrix::from_col_major((result.nrows(), result.ncols()), values)?;
    rounding.finish(rounded.entries())?;
    Ok((rounded, saturated))
}

/// As [`HostMatrix::write_mtx`], with the error as the writer gave it.
pub fn write_mtx<T: Element>(matrix: &HostMatrix<T>, output: impl Write) -> io::Result<()> {
    let (mut output, is_complex) = (BufWriter::new(output), T::TYPE.is_complex());
    let field = if is_complex { "complex" } else { "real" };
    writeln!(output, "%%MatrixMarket matrix array {field} general\n{} {}", matrix.nrows, matrix.ncols)?;
    for value in matrix.values.iter().map(|value| value.widen()) {
        let [re, im] = [value.re, value.im].map(|part| move || digits(part, T::TYPE.real()));
        if is_complex { writeln!(output, "{} {}", re(), im()) } else { writeln!(output, "{}", re()) }?;
    }
    output.flush()
}

/// The shortest text that reads back as `value`, which is an f32 or an f64.
fn digits(value: f64, ty: ElementType) -> String {
    let (single, is_plain) = (value as f32, value == 0.0 || (1e-4..1e9).contains(&value.abs()));
    let shortest = match (ty, is_plain) {
        (ElementType::F32, true) => format!("{single}"),
        (ElementType::F32, false) => format!("{single:e}"),
        (_, true) => return format!("{value}"),
        (_, false) => return format!("{value:e}"),
    };
    // Most readers go through f64, and rounding twice can miss the shortest form's value.
    if value.is_nan() || shortest.parse::<f64>().is_ok_and(|read| read as f32 == single) {
        shortest
    } else {
        format!("{single:.8e}")
    }
}
