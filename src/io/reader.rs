//! The Matrix Market grammar: a banner, a size line, and entries.

use std::io::Read;

use num_complex::Complex64;

use super::lines::Lines;
use super::source::{Order, Source, Visit, promised};
use super::words::{excerpt, real, whole};
use crate::base::element::ElementType;
use crate::base::error::Result;

/// What the log calls a stream.
pub(super) const UNNAMED: &str = "Matrix Market text";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

/// A file whose header has been read.
struct Reader<'a> {
    lines: Lines<'a>,
    nrows: u64,
    ncols: u64,
    /// The entry count of a coordinate file. An array file has a value for every position instead.
    listed: Option<u64>,
    is_vector: bool,
    is_pattern: bool,
    is_complex: bool,
    symmetry: Symmetry,
}

/// Whether a line is meant as a banner, right or not.
#[cfg(feature = "cli")]
pub(super) fn is_banner(line: &str) -> bool {
    let word = line.trim_start_matches('%').trim_start().get(.."matrixmarket".len());
    word.is_some_and(|word| word.eq_ignore_ascii_case("matrixmarket"))
}

pub(super) fn open<'a>(input: impl Read + 'a, name: &str) -> Result<Source<'a>> {
    from_banner(Lines::new(input, name)?)
}

pub(super) fn from_banner(lines: Lines) -> Result<Source> {
    let reader = Reader::new(lines)?;
    let (nrows, ncols) = (u128::from(reader.nrows), u128::from(reader.ncols));
    let (order, expected) = match (reader.listed, reader.symmetry) {
        (Some(listed), _) => (Order::Listed, listed.into()),
        (None, Symmetry::General) => (Order::Columns, nrows * ncols),
        (None, Symmetry::Symmetric | Symmetry::Hermitian) => (Order::Scattered, nrows * (nrows + 1) / 2),
        (None, Symmetry::Skew) => (Order::Scattered, nrows * nrows.saturating_sub(1) / 2),
    };
    let expected = promised(expected)?;
    Ok(Source {
        shape: (reader.nrows, reader.ncols),
        order,
        count: expected * if reader.symmetry == Symmetry::General { 1 } else { 2 },
        ty: if reader.is_complex { ElementType::C64 } else { ElementType::F64 },
        entries: Box::new(move |ty, visit| reader.entries(expected, ty, visit)),
    })
}

impl<'a> Reader<'a> {
    fn new(mut lines: Lines<'a>) -> Result<Self> {
        let banner = lines.text().to_ascii_lowercase();
        let words: Vec<_> = banner.trim_start_matches('%').split_whitespace().collect();
        let ["matrixmarket", object, format, field, symmetry] = words[..] else {
            let found = excerpt(lines.text());
            return Err(lines.fault(format_args!(
                "expected a banner like `%%MatrixMarket matrix coordinate real general`, found `{found}`"
            )));
        };
        let choose = |what: &str, word: &str, known: &[&str]| {
            known.iter().position(|&name| name == word).ok_or_else(|| {
                lines.fault(format_args!("`{}` is not a known {what}; expected {}", excerpt(word), known.join(", ")))
            })
        };
        let is_vector = choose("object", object, &["matrix", "vector"])? == 1;
        let is_array = choose("format", format, &["coordinate", "array"])? == 1;
        choose("field", field, &["real", "double", "integer", "unsigned-integer", "complex", "pattern"])?;
        let symmetry = [Symmetry::General, Symmetry::Symmetric, Symmetry::Skew, Symmetry::Hermitian]
            [choose("symmetry", symmetry, &["general", "symmetric", "skew-symmetric", "hermitian"])?];
        let is_pattern = field == "pattern";
        let is_complex = field == "complex";
        if is_pattern && (is_array || symmetry == Symmetry::Skew) {
            return Err(lines.fault("a pattern file must be in coordinate format, and cannot be skew-symmetric"));
        }

        if !lines.advance_to_data()? {
            return Err(lines.fault("the file ends before its size line"));
        }
        let names: &[_] = match (is_vector, is_array) {
            (false, false) => &["rows", "columns", "entries"],
            (false, true) => &["rows", "columns"],
            (true, false) => &["rows", "entries"],
            (true, true) => &["rows"],
        };
        let sizes = lines.text().split_whitespace().map(whole).collect::<Option<Vec<u64>>>();
        let sizes = sizes.filter(|sizes| sizes.len() == names.len()).ok_or_else(|| {
            lines.fault(format_args!(
                "expected the sizes `{}` as whole numbers, found `{}`",
                names.join(" "),
                excerpt(lines.text())
            ))
        })?;
        let (nrows, ncols) = (sizes[0], if is_vector { 1 } else { sizes[1] });
        if symmetry != Symmetry::General && nrows != ncols {
            return Err(lines.fault(format_args!("a {nrows}x{ncols} matrix cannot have a symmetry; it must be square")));
        }
        let listed = (!is_array).then(|| sizes[sizes.len() - 1]);
        Ok(Self { lines, nrows, ncols, listed, is_vector, is_pattern, is_complex, symmetry })
    }

    /// Passes on the `expected` entries, and the mirror images of those that have one.
    fn entries(mut self, expected: u64, ty: ElementType, visit: Visit) -> Result<()> {
        let (symmetry, range) = (self.symmetry, (ty, ty.largest()));
        let top = |col: u64| match symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric | Symmetry::Hermitian => col,
            Symmetry::Skew => col + 1,
        };
        let mut next = (top(0), 0);
        let mut stored_side = None;
        for seen in 0..expected {
            if !self.lines.advance_to_data()? {
                return Err(self.lines.fault(format_args!(
                    "the file ends after {seen} of the {expected} entries that its header promises"
                )));
            }
            let (row, col, value) = self.entry(next, range)?;
            if self.listed.is_none() {
                next = if row + 1 < self.nrows { (row + 1, col) } else { (top(col + 1), col + 1) };
            }
            if symmetry == Symmetry::Skew && row == col && value != 0.0.into() {
                return Err(self.lines.fault("a skew-symmetric matrix has a zero diagonal"));
            }
            if symmetry == Symmetry::Hermitian && row == col && value.im != 0.0 {
                return Err(self.lines.fault("a Hermitian matrix has a real diagonal"));
            }
            visit(row, col, value)?;
            if symmetry != Symmetry::General && row != col {
                // Mirroring a file that lists both triangles would double every entry.
                if *stored_side.get_or_insert(row > col) != (row > col) {
                    return Err(self.lines.fault(
                        "the file has entries on both sides of the diagonal; list one triangle, or call it `general`",
                    ));
                }
                let mirrored = match symmetry {
                    Symmetry::Skew => -value,
                    Symmetry::Hermitian => value.conj(),
                    _ => value,
                };
                visit(col, row, mirrored)?;
            }
        }
        if self.lines.advance_to_data()? {
            return Err(self
                .lines
                .fault(format_args!("there is more than the {expected} entries that the header promises")));
        }
        Ok(())
    }

    /// The entry on the current line. In an array file it goes to `position`.
    fn entry(&self, position: (u64, u64), range: (ElementType, f64)) -> Result<(u64, u64, Complex64)> {
        let mut words = self.lines.text().split_whitespace().take_while(|word| !word.starts_with('%'));
        let mut word = |what| words.next().ok_or_else(|| self.lines.fault(format_args!("the entry has no {what}")));
        let (row, col) = match self.listed {
            None => position,
            Some(_) if self.is_vector => (self.index("row", word("row")?, self.nrows)?, 0),
            Some(_) => {
                (self.index("row", word("row")?, self.nrows)?, self.index("column", word("column")?, self.ncols)?)
            }
        };
        let re = if self.is_pattern { 1.0 } else { self.number(word("value")?, range)? };
        let im = if self.is_complex { self.number(word("imaginary part")?, range)? } else { 0.0 };
        let value = Complex64::new(re, im);
        match words.next() {
            Some(extra) => Err(self.lines.fault(format_args!("unexpected `{}` after the entry", excerpt(extra)))),
            None => Ok((row, col, value)),
        }
    }

    fn index(&self, what: &str, word: &str, len: u64) -> Result<u64> {
        match whole(word) {
            Some(index) if (1..=len).contains(&index) => Ok(index - 1),
            _ => {
                Err(self.lines.fault(format_args!("{what} `{}` is not a whole number from 1 to {len}", excerpt(word))))
            }
        }
    }

    fn number(&self, word: &str, (ty, largest): (ElementType, f64)) -> Result<f64> {
        let value = real(word).map_err(|why| self.lines.fault(why))?;
        // FP8 would saturate, and other types would overflow.
        let overflows =
            value.abs() > largest && (ty.is_fp8() || (value.is_finite() && ty.round(value.into()).re.is_infinite()));
        if overflows {
            return Err(self.lines.fault(format_args!("`{}` is too large for {ty}", excerpt(word))));
        }
        Ok(value)
    }
}
