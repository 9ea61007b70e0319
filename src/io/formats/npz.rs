//! `.npz`: a zip archive of arrays. NumPy's must hold one, and SciPy's holds the parts of a sparse matrix.

use std::io::{BufReader, Read, Seek};

use npyz::{DType, NpyHeader, TypeChar};
use num_complex::Complex64;
use zip::ZipArchive;

use super::Found;
use super::npy::{self, Array};
use crate::base::error::{Error, Result, check_room, error, zeroed_vec};
use crate::io::source::{Order, Source, Visit, check_claim};
use crate::io::sparse::ROWS_ALLOWED;
use crate::io::words::excerpt;

/// The most rows or columns of a sparse matrix, which keeps every index within 32 bits.
const MAX_SIDE: i64 = i32::MAX as i64;

/// The least that an entry takes once it is read, with its indices.
const BYTES_AN_ENTRY: u64 = 32;

pub(super) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

trait Seekable: Read + Seek {}

impl<R: Read + Seek> Seekable for R {}

struct Npz<'a>(ZipArchive<BufReader<Box<dyn Seekable + 'a>>>);

fn damaged(cause: zip::result::ZipError) -> Error {
    error!(Parse, "the zip archive is damaged, cut short or of a kind that NumPy does not write ({cause})")
}

pub(super) fn open<'a>(input: impl Read + Seek + 'a) -> Result<Found<'a>> {
    let mut npz = Npz(ZipArchive::new(BufReader::new(Box::new(input) as _)).map_err(damaged)?);
    if npz.has("format") && npz.has("data") {
        return npz.sparse();
    }
    let names = npz.0.file_names().take(8).map(|name| Ok(name.map_err(damaged)?.into_owned()));
    let names = names.collect::<Result<Vec<String>>>()?;
    if let [only] = &names[..]
        && let Some(name) = only.strip_suffix(".npy").map(str::to_owned)
    {
        return npy::dense(&npz.header(&name)?, move |visit| npy::dense_entries(npz.array(&name)?, visit));
    }
    let names: Vec<_> = names.iter().map(|name| excerpt(name)).collect();
    Err(error!(
        Parse,
        "expected one .npy array or a SciPy sparse matrix, but the zip archive holds [{}]",
        names.join(", ")
    ))
}

/// Where the value at an index of `data` lies, unless it is only padding.
type Place = Box<dyn Fn([u64; 3], Complex64) -> Option<(u64, u64)>>;

impl<'a> Npz<'a> {
    fn has(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    fn array(&mut self, name: &str) -> Result<Array<'_>> {
        if !self.has(name) {
            return Err(error!(Parse, "the sparse matrix lacks its array `{name}`"));
        }
        Array::new(self.0.by_name(&format!("{name}.npy")).map_err(damaged)?).map_err(|e| e.within(excerpt(name)))
    }

    fn header(&mut self, name: &str) -> Result<NpyHeader> {
        Ok(self.array(name)?.header)
    }

    /// An array of integers, in the given shape and C order, each from `least` to `most`.
    fn integers(&mut self, name: &str, shape: &[u64], [least, most]: [i64; 2]) -> Result<Vec<i32>> {
        let array = self.array(name)?;
        let (found, dtype) = (array.header.shape(), array.header.dtype());
        let is_whole = matches!(&dtype, DType::Plain(ty) if matches!(ty.type_char(), TypeChar::Int | TypeChar::Uint));
        if found != shape || !is_whole {
            let dtype = dtype.descr();
            return Err(error!(
                Parse,
                "`{name}` must be integers of shape {shape:?}, but is {dtype} of shape {found:?}"
            ));
        }
        let (mut values, width) = (zeroed_vec(array.header.len())?, shape.get(1).unwrap_or(&1));
        let each = array.each(|[i, j, _], Complex64 { re: value, .. }| {
            if !(least as f64..=most as f64).contains(&value) {
                return Err(error!(Parse, "element {} is {value}, outside {least} to {most}", i * width + j));
            }
            values[(i * width + j) as usize] = value as i32;
            Ok(())
        });
        each.map(|()| values).map_err(|e| e.within(name))
    }

    fn indices(&mut self, name: &str, count: u64, side: u64) -> Result<Vec<i32>> {
        self.integers(name, &[count], [0, side as i64 - 1])
    }

    /// The line of each of `count` entries, and its place within the line, from compressed lines.
    fn compressed(&mut self, count: u64, (lines, side): (u64, u64)) -> Result<[Vec<i32>; 2]> {
        let offsets = self.integers("indptr", &[lines + 1], [0, count as i64])?;
        if offsets[0] != 0 || !offsets.is_sorted() || offsets[lines as usize] as u64 != count {
            return Err(error!(Parse, "`indptr` must rise from 0 to the number of entries, {count}"));
        }
        let (indices, mut lines) = (self.indices("indices", count, side)?, zeroed_vec(count)?);
        (0..).zip(offsets.windows(2)).for_each(|(line, ends)| lines[ends[0] as usize..ends[1] as usize].fill(line));
        Ok([lines, indices])
    }

    fn coordinates(&mut self, count: u64, (nrows, ncols): (u64, u64)) -> Result<[Vec<i32>; 2]> {
        if !self.has("coords") {
            return Ok([self.indices("row", count, nrows)?, self.indices("col", count, ncols)?]);
        }
        let mut rows = self.integers("coords", &[2, count], [0, MAX_SIDE])?;
        let cols = rows.split_off(count as usize);
        if rows.iter().zip(&cols).any(|(&row, &col)| row as u64 >= nrows || col as u64 >= ncols) {
            return Err(error!(Parse, "`coords` has an entry outside the {nrows}x{ncols} matrix"));
        }
        Ok([rows, cols])
    }

    fn places(&mut self, format: &str, data: &[u64], shape @ (nrows, ncols): (u64, u64)) -> Result<Place> {
        let (mut height, mut width) = (1, 1);
        let [rows, cols] = match (format, data) {
            ("coo", &[count]) => self.coordinates(count, shape)?,
            ("csr", &[count]) => self.compressed(count, shape)?,
            ("csc", &[count]) => self.compressed(count, (ncols, nrows)).map(|[cols, rows]| [rows, cols])?,
            ("bsr", &[count, r, c]) if nrows.checked_rem(r) == Some(0) && ncols.checked_rem(c) == Some(0) => {
                (height, width) = (r, c);
                self.compressed(count, (nrows / r, ncols / c))?
            }
            ("dia", &[count, _]) => {
                let offsets = self.integers("offsets", &[count], [-MAX_SIDE, MAX_SIDE])?;
                return Ok(Box::new(move |[diagonal, col, _], value| {
                    let row = col.checked_add_signed(-i64::from(offsets[diagonal as usize]))?;
                    (row < nrows && col < ncols && value != Complex64::ZERO).then_some((row, col))
                }));
            }
            _ => {
                let found = format_args!("`{}` with data of shape {data:?}", excerpt(format));
                return Err(error!(
                    Parse,
                    "expected a {nrows}x{ncols} csr, csc, coo, bsr or dia matrix, found {found}"
                ));
            }
        };
        Ok(Box::new(move |[entry, i, j], _| {
            Some((rows[entry as usize] as u64 * height + i, cols[entry as usize] as u64 * width + j))
        }))
    }

    fn sparse(mut self) -> Result<Found<'a>> {
        let format = self.array("format")?.into_text().ok_or_else(|| error!(Parse, "`format` is not a short text"))?;
        let sides = self.integers("shape", &[2], [0, MAX_SIDE])?;
        let (shape, data) = ((sides[0] as u64, sides[1] as u64), self.header("data")?);
        let ((ty, _), count) = (npy::numbers(&data)?, data.len());
        let entries = Box::new(move |_, visit: Visit| {
            // The indices are unpacked before any entry comes, so the header is judged first.
            check_claim(shape, if format == "csc" { shape.1 } else { shape.0 }, count, ROWS_ALLOWED)?;
            check_room(data.shape().iter().fold(BYTES_AN_ENTRY, |bytes, &len| bytes.saturating_mul(len.max(1))))
                .map_err(|e| e.within(format_args!("the header promises {count} entries")))?;
            let place = self.places(&format, data.shape(), shape)?;
            let entry = |index, value| place(index, value).map_or(Ok(()), |(row, col)| visit(row, col, value));
            self.array("data")?.each(entry).map_err(|e| e.within("data"))
        });
        Ok(Source { shape, order: Order::Listed, count, ty, entries }.into())
    }
}
