//! The sizes of a product, and files that list them.

use std::fmt;
use std::fs::File;
use std::path::Path;

use crate::conformance::sample::Grid;
use crate::error::{Result, error};
use crate::file::read_at_most;

/// Some tens of thousands of shapes.
const MAX_BYTES: u64 = 1 << 20;

/// A product as BLAS and benchmark logs give it: op(A) is m by k, and op(B) is k by n.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GemmShape {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub trans_a: bool,
    pub trans_b: bool,
    pub batch: u64,
    pub col_major: bool,
}

impl GemmShape {
    /// One row-major product with nothing transposed.
    pub fn new(m: u64, n: u64, k: u64) -> Self {
        Self { m, n, k, trans_a: false, trans_b: false, batch: 1, col_major: false }
    }

    pub(super) fn grid(&self, rows: u64, cols: u64, transposed: bool) -> Grid {
        if transposed == self.col_major {
            Grid::packed(self.batch, rows, cols)
        } else {
            Grid::packed(self.batch, cols, rows).t()
        }
    }
}

impl fmt::Display for GemmShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = [self.trans_a, self.trans_b].map(|transposed| if transposed { 'T' } else { 'N' });
        write!(f, "{}x{}x{} {a}{b} {}", self.m, self.n, self.k, if self.col_major { "col" } else { "row" })?;
        if self.batch == 1 { Ok(()) } else { write!(f, " x{}", self.batch) }
    }
}

/// Reads a CSV file with the columns `m`, `n` and `k`, and optionally `trans_a` and `trans_b` (N or T),
/// `batch`, and `order` (row or col). Other columns are ignored.
pub fn read_shapes(path: &Path) -> Result<Vec<GemmShape>> {
    let read = || {
        let bytes = read_at_most(File::open(path)?, MAX_BYTES)?;
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(&bytes[..]);
        let text = |record: csv::Result<csv::ByteRecord>| -> Result<(u64, Vec<String>)> {
            let record = record.map_err(|cause| error!(Parse, "{cause}"))?;
            let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_ascii_lowercase()).collect();
            Ok((record.position().map_or(1, csv::Position::line), cells))
        };
        let (_, header) = text(reader.byte_headers().cloned())?;
        let column = |name: &str| header.iter().position(|title| title == name);
        if let Some(name) = ["m", "n", "k"].into_iter().find(|name| column(name).is_none()) {
            return Err(error!(
                Parse,
                "line 1: no column is called `{name}`; expected a comma-separated header such as m,n,k,trans_a,trans_b,batch,order"
            ));
        }
        let mut shapes = Vec::new();
        for record in reader.byte_records() {
            let (line, cells) = text(record)?;
            if cells.iter().all(String::is_empty) {
                continue;
            }
            let cell = |name: &str, default| column(name).map_or(default, |i| cells.get(i).map_or("", String::as_str));
            let bad =
                |name: &str, wanted: &str| error!(Parse, "line {line}: {name} is `{}`, not {wanted}", cell(name, ""));
            let size = |name| {
                cell(name, "1")
                    .parse()
                    .ok()
                    .filter(|&size| size > 0)
                    .ok_or_else(|| bad(name, "a positive whole number"))
            };
            let choice = |name, [no, yes]: [&'static str; 2]| match cell(name, no) {
                word if word == no || word == yes => Ok(word == yes),
                _ => Err(bad(name, &format!("`{no}` or `{yes}`"))),
            };
            shapes.push(GemmShape {
                m: size("m")?,
                n: size("n")?,
                k: size("k")?,
                trans_a: choice("trans_a", ["n", "t"])?,
                trans_b: choice("trans_b", ["n", "t"])?,
                batch: size("batch")?,
                col_major: choice("order", ["row", "col"])?,
            });
        }
        if shapes.is_empty() { Err(error!(Parse, "the file lists no shapes")) } else { Ok(shapes) }
    };
    read().map_err(|e: crate::Error| e.within(path.display()))
}
