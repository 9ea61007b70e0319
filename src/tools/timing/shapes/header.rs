//! What the headings of a shapes file mean.

use super::records::Record;
use crate::base::error::{Result, error};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Column {
    M,
    N,
    K,
    TransA,
    TransB,
    Batch,
    Order,
    Grouped,
}

pub(super) const SIZES: [Column; 3] = [Column::M, Column::N, Column::K];

/// Each column's name, and its spellings as [`key`] gives them, in the order of [`Column`].
const COLUMNS: [(&str, &[&str]); 8] = [
    ("m", &["m", "sizem"]),
    ("n", &["n", "sizen"]),
    ("k", &["k", "sizek"]),
    ("trans_a", &["transa", "transposea", "transposeda", "atrans", "atranspose", "atransposed", "opa", "ta", "at"]),
    ("trans_b", &["transb", "transposeb", "transposedb", "btrans", "btranspose", "btransposed", "opb", "tb", "bt"]),
    ("batch", &["batch", "batches", "batchcount", "batchsize", "nbatch", "numbatch", "numbatches", "b"]),
    ("order", &["order", "layout", "storageorder", "major"]),
    ("grouped_gemm", &["groupedgemm"]),
];

impl Column {
    pub fn name(self) -> &'static str {
        COLUMNS[self as usize].0
    }
}

/// The letters and digits of a word, in lower case.
pub(super) fn key(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// As [`key`], without the `[0]:` that hipblaslt-bench puts first, or a remark in brackets.
fn heading_key(heading: &str) -> String {
    let heading = heading.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(heading, |(_, rest)| rest);
    key(heading.split(['(', '[']).next().unwrap_or_default())
}

fn column(key: &str) -> Option<usize> {
    COLUMNS.iter().position(|(_, spellings)| spellings.contains(&key))
}

/// The column that an unknown heading was probably meant for.
fn look_alike(key: &str) -> Option<&'static str> {
    let is_near = |spelling: &&str| {
        let is_comparable = spelling.len() >= 5 && key.starts_with(&spelling[..1]) && key.len() <= spelling.len() + 1;
        is_comparable && strsim::osa_distance(key, spelling) <= 1
    };
    let near = COLUMNS[Column::TransA as usize..].iter().find(|(_, spellings)| spellings.iter().any(is_near));
    near.map(|&(name, _)| name).or(key.ends_with("major").then_some("order"))
}

/// The heading of the speed in what rocblas-bench and hipblaslt-bench print.
fn is_vendor_speed(key: &str) -> bool {
    matches!(key, "rocblasgflops" | "hipblasgflops" | "hipblasltgflops")
}

/// Which of m, n and k a record names.
pub(super) fn sizes_named(record: &Record) -> [bool; 3] {
    let mut named = [false; 3];
    for size in record.cells.iter().filter_map(|cell| column(&heading_key(cell))).filter(|&i| i < SIZES.len()) {
        named[size] = true;
    }
    named
}

pub(super) struct Header {
    pub line: u64,
    /// The number of headings, up to the last that is not empty.
    pub len: usize,
    places: [Option<usize>; COLUMNS.len()],
    /// The headings that are not read.
    pub others: Vec<String>,
    /// It was printed by a vendor's benchmark, so other output may stand between the rows.
    pub is_printed: bool,
    /// The headings are those of BLAS, whose matrices are column-major.
    pub is_blas: bool,
}

impl Header {
    pub fn is_one(record: &Record) -> bool {
        sizes_named(record) == [true; 3] || record.cells.iter().any(|cell| is_vendor_speed(&key(cell)))
    }

    pub fn new(record: &Record) -> Result<Self> {
        let (Record { line, cells }, mut places, mut others) = (record, [None; COLUMNS.len()], Vec::new());
        let keys: Vec<_> = cells.iter().map(|cell| heading_key(cell)).collect();
        let is_printed = keys.iter().any(|key| is_vendor_speed(key));
        for (place, (heading, key)) in cells.iter().zip(&keys).enumerate().filter(|(_, (it, _))| !it.is_empty()) {
            if let Some(column) = column(key) {
                if let Some(first) = places[column].replace(place) {
                    let (first, name): (&String, _) = (&cells[first], COLUMNS[column].0);
                    return Err(error!(Parse, "line {line}: `{first}` and `{heading}` both head `{name}`; rename one"));
                }
            } else if let Some(name) = look_alike(key) {
                return Err(error!(
                    Parse,
                    "line {line}: the heading `{heading}` is unknown; rename it to `{name}` or another column's name \
                     to have it read, or to something unlike them to have it ignored"
                ));
            } else {
                others.push(heading.clone());
            }
        }
        if let Some(size) = SIZES.into_iter().find(|&size| places[size as usize].is_none()) {
            return Err(error!(
                Parse,
                "line {line}: no column is called `{}`; expected a header such as m,n,k,trans_a,trans_b,batch,order, \
                 with commas, semicolons or tabs",
                size.name()
            ));
        }
        let is_blas =
            is_printed || (cells.iter().any(|it| it.ends_with("transA")) && keys.iter().any(|it| it == "lda"));
        Ok(Self { line: *line, len: record.filled(), places, others, is_printed, is_blas })
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }

    /// Empty if there is no such column.
    pub fn cell<'a>(&self, record: &'a Record, column: Column) -> &'a str {
        self.place(column).and_then(|place| record.cells.get(place)).map_or("", String::as_str)
    }
}
