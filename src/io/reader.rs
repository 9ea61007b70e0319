//! The Matrix Market grammar: a banner, a size line, and entries.

use std::io::Read;

use num_complex::Complex64;

use super::lines::Lines;
use crate::element::{Element, ElementType};
use crate::error::{Result, check_room, error};

const MAX_ENTRIES: u64 = i32::MAX as u64;

/// After this many entries a header is believed, and the room for all that it promises is asked for.
const CREDIBLE: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

/// A file whose header has been read.
pub(super) struct Reader<'a> {
    lines: Lines<'a>,
    pub nrows: u64,
    pub ncols: u64,
    /// The entry count of a coordinate file. An array file has a value for every position instead.
    pub listed: Option<u64>,
    is_vector: bool,
    is_pattern: bool,
    pub is_complex: bool,
    symmetry: Symmetry,
}

/// Keeps a damaged line from flooding a message.
fn excerpt(text: &str) -> String {
    text.chars().take(40).flat_map(char::escape_debug).collect()
}

impl<'a> Reader<'a> {
    pub fn new<T: Element>(input: impl Read + 'a) -> Result<Self> {
        let mut lines = Lines::new(input)?;
        if !lines.advance()? {
            return Err(lines.fault("the file is empty"));
        }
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
        choose("field", field, &["real", "double", "integer", "complex", "pattern"])?;
        let symmetry = [Symmetry::General, Symmetry::Symmetric, Symmetry::Skew, Symmetry::Hermitian]
            [choose("symmetry", symmetry, &["general", "symmetric", "skew-symmetric", "hermitian"])?];
        let is_pattern = field == "pattern";
        let is_complex = field == "complex";
        if is_complex && !T::TYPE.is_complex() {
            return Err(lines.fault(format_args!("the file holds complex values, which {} cannot represent", T::TYPE)));
        }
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
        let sizes = lines.text().split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<u64>>>();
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

    pub fn is_general(&self) -> bool {
        self.symmetry == Symmetry::General
    }

    /// Refuses a header whose `cost`, in elements of memory, is out of all proportion to the entries read.
    pub fn check_claim(shape: (u64, u64), cost: u64, entries: u64, [free, each]: [u64; 2]) -> Result<()> {
        let allowed = free.saturating_add(entries.saturating_mul(each));
        if cost > allowed {
            let (nrows, ncols) = shape;
            return Err(error!(
                Unsupported,
                "the header claims a {nrows}x{ncols} matrix, which takes {cost} elements of memory, but the limit for \
                 a file of {entries} entries is {allowed}"
            ));
        }
        Ok(())
    }

    /// Passes on every entry, mirrored ones included, with rows and columns counted from 0. Each takes
    /// the caller `bytes_each` of memory.
    pub fn entries<T: Element>(mut self, bytes_each: u64, mut visit: impl FnMut(u64, u64, T)) -> Result<()> {
        let (nrows, ncols) = (u128::from(self.nrows), u128::from(self.ncols));
        let expected = match (self.listed, self.symmetry) {
            (Some(listed), _) => listed.into(),
            (None, Symmetry::General) => nrows * ncols,
            (None, Symmetry::Symmetric | Symmetry::Hermitian) => nrows * (nrows + 1) / 2,
            (None, Symmetry::Skew) => nrows * nrows.saturating_sub(1) / 2,
        };
        let expected = u64::try_from(expected).ok().filter(|&count| count <= MAX_ENTRIES).ok_or_else(|| {
            error!(Unsupported, "the header promises {expected} entries, but the limit is {MAX_ENTRIES}")
        })?;
        let (symmetry, bytes) = (self.symmetry, expected * bytes_each * if self.is_general() { 1 } else { 2 });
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
            if seen == CREDIBLE {
                check_room(bytes).map_err(|e| e.within(format_args!("the header promises {expected} entries")))?;
            }
            let (row, col, value) = self.entry::<T>(next)?;
            if self.listed.is_none() {
                next = if row + 1 < self.nrows { (row + 1, col) } else { (top(col + 1), col + 1) };
            }
            if symmetry == Symmetry::Skew && row == col && value.widen() != 0.0.into() {
                return Err(self.lines.fault("a skew-symmetric matrix has a zero diagonal"));
            }
            if symmetry == Symmetry::Hermitian && row == col && value.widen().im != 0.0 {
                return Err(self.lines.fault("a Hermitian matrix has a real diagonal"));
            }
            visit(row, col, value);
            if symmetry != Symmetry::General && row != col {
                // Mirroring a file that lists both triangles would double every entry.
                if *stored_side.get_or_insert(row > col) != (row > col) {
                    return Err(self.lines.fault(
                        "the file has entries on both sides of the diagonal; list one triangle, or call it `general`",
                    ));
                }
                let mirrored = match symmetry {
                    Symmetry::Skew => T::narrow(-value.widen()),
                    Symmetry::Hermitian => T::narrow(value.widen().conj()),
                    _ => value,
                };
                visit(col, row, mirrored);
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
    fn entry<T: Element>(&self, position: (u64, u64)) -> Result<(u64, u64, T)> {
        let mut words = self.lines.text().split_whitespace().take_while(|word| !word.starts_with('%'));
        let mut word = |what| words.next().ok_or_else(|| self.lines.fault(format_args!("the entry has no {what}")));
        let (row, col) = match self.listed {
            None => position,
            Some(_) if self.is_vector => (self.index("row", word("row")?, self.nrows)?, 0),
            Some(_) => {
                (self.index("row", word("row")?, self.nrows)?, self.index("column", word("column")?, self.ncols)?)
            }
        };
        let re = if self.is_pattern { 1.0 } else { self.number(word("value")?, T::TYPE)? };
        let im = if self.is_complex { self.number(word("imaginary part")?, T::TYPE)? } else { 0.0 };
        let value = T::narrow(Complex64::new(re, im));
        match words.next() {
            Some(extra) => Err(self.lines.fault(format_args!("unexpected `{}` after the entry", excerpt(extra)))),
            None => Ok((row, col, value)),
        }
    }

    fn index(&self, what: &str, word: &str, len: u64) -> Result<u64> {
        match word.parse::<u64>() {
            Ok(index) if (1..=len).contains(&index) => Ok(index - 1),
            _ => {
                Err(self.lines.fault(format_args!("{what} `{}` is not a whole number from 1 to {len}", excerpt(word))))
            }
        }
    }

    fn number(&self, word: &str, ty: ElementType) -> Result<f64> {
        // Fortran writes a double's exponent with D.
        let parsed = word.parse::<f64>().or_else(|_| word.replace(['d', 'D'], "e").parse());
        let value = parsed.map_err(|_| self.lines.fault(format_args!("`{}` is not a number", excerpt(word))))?;
        // FP8 would saturate, and other types would overflow.
        let overflows = value.abs() > ty.largest()
            && (ty.is_fp8()
                || (ty.round(value.into()).re.is_infinite() && word.contains(|c: char| c.is_ascii_digit())));
        if overflows {
            return Err(self.lines.fault(format_args!("`{}` is too large for {ty}", excerpt(word))));
        }
        Ok(value)
    }
}
