//! Reading a table of shapes, as people, spreadsheets and the vendors' benchmarks write it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::GemmShape;
use super::header::{Column, Header, SIZES, key, sizes_named};
use super::records::{Record, records};
use crate::base::error::{Result, error};
use crate::base::file::read_at_most;
use crate::io::text::decode;
use crate::tools::source::{Source, printable, unended};

/// Some tens of thousands of shapes.
const MAX_BYTES: u64 = 1 << 20;

const SEPARATORS: [u8; 3] = *b",;\t";

/// The spellings of no and of yes. A conjugate transpose is stored as a transpose is.
const TRANSPOSED: [&[&str]; 2] = [&["n", "no", "false", "0"], &["t", "c", "y", "yes", "true", "1"]];
const COL_MAJOR: [&[&str]; 2] = [&["row", "rowmajor"], &["col", "column", "colmajor", "columnmajor"]];

/// A CSV file with the columns `m`, `n` and `k`, and optionally `trans_a`, `trans_b`, `batch` and `order`.
#[derive(Debug)]
pub struct ShapesFile {
    /// At least one.
    pub shapes: Vec<GemmShape>,
    /// What its reader should be told.
    pub warnings: Vec<String>,
}

impl ShapesFile {
    /// As [`read`](Self::read), naming the file in any message. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let Source { name, input, .. } = Source::open(path)?;
        let file = Self::read(input).map_err(|e| e.within(&name))?;
        Ok(Self { warnings: file.warnings.iter().map(|warning| format!("{name}: {warning}")).collect(), ..file })
    }

    /// Reads a table, which may be gzipped or UTF-16.
    pub fn read(input: impl Read) -> Result<Self> {
        let bytes = read_at_most(decode(input)?, MAX_BYTES)?;
        if bytes.starts_with(b"PK\x03\x04") {
            return Err(error!(Parse, "the file is a workbook or a zip archive; save the table as CSV"));
        }
        let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        let text: String =
            lines.flat_map(|line| line.split(|&byte| byte == b'\r')).map(|line| printable(line) + "\n").collect();
        let (separator, header) = first_header(&text)?;
        let mut table = Table { header, separator, width: None };
        let (mut shapes, mut others, mut last_line) = (Vec::new(), BTreeSet::new(), 0);
        for record in records(&text, separator) {
            let record = record?;
            if Header::is_one(&record) {
                table = Table { header: Header::new(&record)?, separator, width: None };
                others.extend(table.header.others.drain(..));
            } else if record.line < table.header.line {
                table.check_title(&record)?;
            } else if !table.is_remark(&record) {
                table.check_width(&record)?;
                shapes.push(table.shape(&record)?);
                last_line = record.line;
            }
        }
        if shapes.is_empty() {
            return Err(error!(Parse, "the file lists no shapes"));
        }
        let mut warnings = Vec::new();
        if !others.is_empty() {
            warnings.push(format!("these columns are not read: {}", Vec::from_iter(others).join(", ")));
        }
        if table.ends_in_number() && last_line == text.lines().count() as u64 && !bytes.ends_with(b"\r") {
            warnings.push(unended(last_line));
        }
        Ok(Self { shapes, warnings })
    }
}

/// The first header, and the separator that makes it one. With none, the error is that of the nearest thing to it.
fn first_header(text: &str) -> Result<(u8, Header)> {
    let rank = |record: &Record| (sizes_named(record).into_iter().filter(|&is_named| !is_named).count(), record.line);
    let candidates = SEPARATORS
        .into_iter()
        .flat_map(|separator| records(text, separator).map_while(Result::ok).map(move |record| (separator, record)));
    match candidates.min_by_key(|(_, record)| rank(record)) {
        Some((separator, record)) if Header::is_one(&record) => Ok((separator, Header::new(&record)?)),
        nearest => {
            // An open quote may have hidden the header.
            records(text, nearest.as_ref().map_or(SEPARATORS[0], |it| it.0)).try_for_each(|it| it.map(drop))?;
            let (separator, record) = nearest.ok_or_else(|| error!(Parse, "the file is empty"))?;
            Ok((separator, Header::new(&record)?))
        }
    }
}

/// The rows under one header.
struct Table {
    header: Header,
    separator: u8,
    /// The number of cells in its first row.
    width: Option<usize>,
}

impl Table {
    fn check_title(&self, record: &Record) -> Result<()> {
        if SIZES.into_iter().all(|size| self.size(record, size).is_ok()) {
            let (line, header) = (record.line, self.header.line);
            return Err(error!(Parse, "line {line}: a row of sizes stands above the header, which is line {header}"));
        }
        Ok(())
    }

    /// A comment, a code fence, or what a vendor's benchmark prints after its rows.
    fn is_remark(&self, record: &Record) -> bool {
        let is_comment = record.filled() == 1 && record.cells[0].starts_with(['#', '`']);
        let has_values = || {
            self.header.cell(record, Column::TransA).len() == 1
                || SIZES.into_iter().any(|size| self.size(record, size).is_ok())
        };
        is_comment || (self.header.is_printed && self.width.is_some() && !has_values())
    }

    fn ends_in(&self, columns: &[Column]) -> bool {
        columns.iter().any(|&column| self.header.place(column) == Some(self.header.len - 1))
    }

    fn ends_in_number(&self) -> bool {
        self.ends_in(&SIZES) || self.ends_in(&[Column::Batch])
    }

    /// A cell too many or too few shifts all later ones. That shows in an empty cell at the end only if the last
    /// column may be empty, and then only against the other rows.
    fn check_width(&mut self, record: &Record) -> Result<()> {
        let (line, len, headings) = (record.line, record.cells.len(), self.header.len);
        let width = *self.width.get_or_insert(len);
        let advice = "write numbers with no thousands separator, and put text that holds a separator in quotes";
        if len < headings {
            Err(error!(Parse, "line {line}: the row has {len} cells, but the header has {headings}"))
        } else if record.filled() > headings {
            Err(error!(Parse, "line {line}: the row has {len} cells, but the header has {headings}; {advice}"))
        } else if len != width && !self.ends_in(&SIZES) {
            Err(error!(Parse, "line {line}: the row has {len} cells, but the first row has {width}; {advice}"))
        } else {
            Ok(())
        }
    }

    /// Whether a cell may hold a thousands separator, or be what follows one.
    fn may_be_grouped(&self, record: &Record, column: Column) -> bool {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_pair = |head: &str, tail: &str| {
            is_digits(head) && head.len() <= 3 && !head.starts_with('0') && is_digits(tail) && tail.len() == 3
        };
        let cell = self.header.cell(record, column);
        if self.separator != b',' {
            return cell.split_once([',', '.']).is_some_and(|(head, tail)| is_pair(head, tail));
        }
        let before = self.header.place(column).and_then(|place| record.cells.get(place.checked_sub(1)?));
        cell.split_once(',').is_some_and(|(head, tail)| is_pair(head, tail))
            || (cell.starts_with('0') && before.is_some_and(|head| is_pair(head, cell)))
    }

    fn size(&self, record: &Record, column: Column) -> Result<u64> {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let (line, name, cell) = (record.line, column.name(), self.header.cell(record, column));
        if self.may_be_grouped(record, column) {
            let advice = "write sizes as plain digits, with no thousands separator and no leading zero";
            return Err(error!(Parse, "line {line}: {name} is `{cell}`, which is ambiguous; {advice}"));
        }
        let whole = || cell.replace(',', ".").parse().ok().filter(|&it: &f64| it.fract() == 0.0 && it < EXACT);
        let size = cell.parse().ok().or_else(|| whole().map(|size| size as u64)).filter(|&size| size > 0);
        size.ok_or_else(|| error!(Parse, "line {line}: {name} is `{cell}`, not a positive whole number"))
    }

    /// Nothing, for an empty cell.
    fn choice(&self, record: &Record, column: Column, [no, yes]: [&[&str]; 2]) -> Result<Option<bool>> {
        let (line, name, cell) = (record.line, column.name(), self.header.cell(record, column));
        // A number is taken by its value: `1.0` is 1, and `-1` is not.
        match &*cell.parse::<f64>().map_or_else(|_| key(cell), |number| number.to_string()) {
            _ if cell.is_empty() => Ok(None),
            word if no.contains(&word) || yes.contains(&word) => Ok(Some(yes.contains(&word))),
            _ => Err(error!(Parse, "line {line}: {name} is `{cell}`, not `{}` or `{}`", no[0], yes[0])),
        }
    }

    fn shape(&self, record: &Record) -> Result<GemmShape> {
        if !matches!(self.header.cell(record, Column::Grouped), "" | "0") {
            return Err(error!(Unsupported, "line {}: grouped GEMM is not offered", record.line));
        }
        let has_batch = !self.header.cell(record, Column::Batch).is_empty();
        Ok(GemmShape {
            m: self.size(record, Column::M)?,
            n: self.size(record, Column::N)?,
            k: self.size(record, Column::K)?,
            trans_a: self.choice(record, Column::TransA, TRANSPOSED)?.unwrap_or(false),
            trans_b: self.choice(record, Column::TransB, TRANSPOSED)?.unwrap_or(false),
            batch: if has_batch { self.size(record, Column::Batch)? } else { 1 },
            col_major: self.choice(record, Column::Order, COL_MAJOR)?.unwrap_or(self.header.is_blas),
        })
    }
}
