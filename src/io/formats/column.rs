//! A plain column of numbers, as a spreadsheet or `numpy.savetxt` writes it.

use super::Found;
use crate::base::element::ElementType;
use crate::base::error::{Result, check_room, error};
use crate::io::lines::Lines;
use crate::io::reader::is_banner;
use crate::io::source::{Order, Source, Visit};
use crate::io::words::{excerpt, real};

/// With no header to give its length, only this ends a column that has no end.
const MAX_NUMBERS: usize = 1 << 26;

const MAX_TITLE_LINES: usize = 100;

/// What spreadsheets and statistics programs write for a missing value. Taking it for a title would drop a row.
const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "missing", "#n/a"];

/// The line without the quotes and the empty cells that a CSV export puts around it.
fn cell(line: &str) -> &str {
    // Most lines have neither, and a column may have millions.
    if matches!(line.as_bytes(), [b'0'..=b'9'] | [b'-' | b'0'..=b'9', .., b'0'..=b'9']) {
        return line;
    }
    line.trim_end_matches(|c: char| c == ',' || c == ';' || c.is_whitespace()).trim_matches('"').trim()
}

fn is_title(cell: &str) -> bool {
    let is_spreadsheet_error = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    let is_missing = is_spreadsheet_error || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word));
    // `about 2.5` may as well be the first value.
    let may_be_value = cell.split_whitespace().count() <= 2 && cell.split_whitespace().any(|word| real(word).is_ok());
    !is_missing && (cell.starts_with('#') || (cell.starts_with(char::is_alphabetic) && !may_be_value))
}

/// `lines` stands at the first line of the file.
pub(super) fn open<'a>(mut lines: Lines) -> Result<Found<'a>> {
    let (first, mut values, mut titles) = (excerpt(lines.text()), Vec::new(), 0);
    loop {
        let cell = cell(lines.text());
        match real(cell) {
            Ok(value) => {
                make_room(&mut values)?;
                values.push(value);
                lines.count_as_data();
            }
            Err(_) if is_banner(cell) => {
                return Err(lines.fault("the Matrix Market banner must be the first line of the file"));
            }
            Err(_) if cell.is_empty() && lines.text().starts_with('"') => {
                return Err(lines.fault("the value is missing"));
            }
            Err(_) if cell.is_empty() || cell.starts_with('%') || (values.is_empty() && is_title(cell)) => {
                titles += usize::from(values.is_empty());
            }
            Err(why) => {
                let hint = "a file with no `%%MatrixMarket` banner holds one number a line, with a decimal point";
                return Err(lines.fault(format_args!("{why}; {hint}")));
            }
        }
        if titles > MAX_TITLE_LINES || !lines.advance()? {
            break;
        }
    }
    if values.is_empty() {
        return Err(error!(
            Parse,
            "expected Matrix Market, .npy, .npz, .tar.gz or a column of numbers, but the file starts with `{first}`"
        ));
    }
    let count = values.len() as u64;
    let entries = Box::new(|_, visit: Visit| (0..).zip(values).try_for_each(|(row, x)| visit(row, 0, x.into())));
    let source = Source { shape: (count, 1), order: Order::Columns, count, ty: ElementType::F64, entries };
    Ok(Found { source, is_vector: true })
}

fn make_room(values: &mut Vec<f64>) -> Result<()> {
    if values.len() == MAX_NUMBERS {
        return Err(error!(Unsupported, "the column passes the limit of {MAX_NUMBERS} numbers; save it as .npy"));
    }
    if values.len() == values.capacity() {
        check_room(2 * size_of_val(&values[..]) as u64)?;
        values.reserve(1);
    }
    Ok(())
}
