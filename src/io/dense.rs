//! Dense matrices on the host, to and from Matrix Market files.

use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::reader::Reader;
use crate::element::{Element, ElementType};
use crate::error::{Error, Result, require, zeroed_vec};
use crate::layout::MatLayout;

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
    /// `Parse` with the line and the cause, `OutOfMemory` or `Io`. `Unsupported` past a limit on size, which
    /// the message names.
    pub fn read_mtx(input: impl Read) -> Result<Self> {
        let reader = Reader::new::<T>(input)?;
        let (nrows, ncols, is_listed) = (reader.nrows, reader.ncols, reader.listed.is_some());
        // Nothing is allocated on the header's word: the entries come first.
        let (mut values, mut placed) = (Vec::new(), Vec::new());
        let in_order = !is_listed && reader.is_general();
        // A growing vector may take twice what it holds.
        let bytes_each = 2 * if in_order { size_of::<T>() } else { size_of::<(u64, u64, T)>() } as u64;
        reader.entries(
            bytes_each,
            |row, col, value: T| if in_order { values.push(value) } else { placed.push((row, col, value)) },
        )?;
        if !in_order {
            let len = nrows.saturating_mul(ncols);
            Reader::check_claim((nrows, ncols), len, placed.len() as u64, ELEMENTS_ALLOWED)?;
            values = zeroed_vec::<T>(len)?;
            for (row, col, value) in placed {
                let slot = &mut values[(col * nrows + row) as usize];
                *slot = if is_listed { T::narrow(slot.widen() + value.widen()) } else { value };
            }
        }
        Ok(Self { nrows, ncols, values })
    }

    /// As [`read_mtx`](Self::read_mtx), from a file.
    ///
    /// # Errors
    /// As for [`read_mtx`](Self::read_mtx), naming the file.
    pub fn open_mtx(path: impl AsRef<Path>) -> Result<Self> {
        super::open(path.as_ref(), Self::read_mtx)
    }

    /// Writes the array format, with enough digits to read back the same bits. Narrow types are
    /// written as their `f32` value.
    ///
    /// # Errors
    /// `Io`.
    pub fn write_mtx(&self, output: impl Write) -> Result<()> {
        Ok(self.write(output)?)
    }

    /// As [`write_mtx`](Self::write_mtx), to a file, gzipped if its name ends in `.gz`. The file is
    /// replaced in one step, so a failure leaves what was there.
    ///
    /// # Errors
    /// `Io`, naming the file.
    pub fn save_mtx(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = |file: &mut fs::File| {
            if path.extension().is_some_and(|extension| extension == "gz") {
                let mut encoder = GzEncoder::new(file, Compression::default());
                self.write(&mut encoder).and_then(|()| encoder.try_finish())
            } else {
                self.write(file)
            }
        };
        crate::file::replace(path, write).map_err(|cause| Error::from(cause).within(path.display()))
    }

    fn write(&self, output: impl Write) -> io::Result<()> {
        let (mut output, is_complex) = (BufWriter::new(output), T::TYPE.is_complex());
        let field = if is_complex { "complex" } else { "real" };
        writeln!(output, "%%MatrixMarket matrix array {field} general\n{} {}", self.nrows, self.ncols)?;
        for value in self.values.iter().map(|value| value.widen()) {
            let [re, im] = [value.re, value.im].map(|part| move || digits(part, T::TYPE.real()));
            if is_complex { writeln!(output, "{} {}", re(), im()) } else { writeln!(output, "{}", re()) }?;
        }
        output.flush()
    }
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
