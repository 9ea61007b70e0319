//! The rows of a CSV text, with their lines. A quote that was left open never takes later rows with it.

use crate::base::error::{Result, error};

pub(super) struct Record {
    pub line: u64,
    /// Trimmed.
    pub cells: Vec<String>,
}

impl Record {
    /// The number of cells, less any empty ones at the end.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// What follows a cell of several lines, if it is meant as one: `raw` has it between quotes, and no row stands in it.
fn after_cell<'a>(cell: &str, raw: &'a str, separator: char) -> Option<&'a str> {
    let is_row = |line: &str| line.split(separator).filter(|part| part.trim().parse::<f64>().is_ok()).count() >= 3;
    let (_, rest) = raw.split_once(&format!("\"{}\"", cell.replace('"', "\"\"")))?;
    (!cell.lines().skip(1).any(is_row)).then_some(rest)
}

/// The records of `text` that are not blank. Each of its lines ends in a line feed.
pub(super) fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<Record>> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut read = move || {
        let start = reader.position().clone();
        if !reader.read_record(&mut record).map_err(|cause| error!(Parse, "{cause}"))? {
            return Ok(None);
        }
        let raw = &text[start.byte() as usize..reader.position().byte() as usize];
        // The reader's position is from before the empty lines that it passed over.
        let line = start.line() + raw.bytes().take_while(|&byte| byte == b'\n').count() as u64;
        let mut long_cells = record.iter().filter(|cell| cell.contains('\n'));
        if long_cells.try_fold(raw, |rest, cell| after_cell(cell, rest, separator.into())).is_none() {
            return Err(error!(Parse, "line {line}: a quote is not closed"));
        }
        // A quote after a space is text to the reader.
        let cells = record.iter().map(|cell| cell.trim().trim_matches('"').trim().to_owned()).collect();
        Ok(Some(Record { line, cells }))
    };
    std::iter::from_fn(move || read().transpose()).filter(|record| !matches!(record, Ok(it) if it.filled() == 0))
}
