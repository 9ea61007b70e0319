//! Matrix Market in, Matrix Market out.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wavelin::{Device, Element, HostMatrix, measure};

use crate::Outcome;
use crate::output::{Output, on_device};

/// A file's bytes, which are read once since it may be a pipe.
pub struct Input<'a> {
    pub path: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> Input<'a> {
    pub fn read(path: &'a Path) -> Outcome<Self> {
        Ok(Self { path, bytes: fs::read(path).map_err(|error| format!("{}: {error}", path.display()))? })
    }

    /// A broken header is reported when the file is parsed.
    pub fn is_complex(&self) -> bool {
        measure::holds_complex(&self.bytes[..]).unwrap_or(false)
    }

    pub fn parse<'b, T>(&'b self, parse: impl FnOnce(&'b [u8]) -> wavelin::Result<T>) -> Outcome<T> {
        parse(&self.bytes).map_err(|error| format!("{}: {error}", self.path.display()).into())
    }
}

/// Writes a result, and reports it with the fields of `object`.
pub fn save<T: Element>(
    result: &HostMatrix<T>,
    path: &Path,
    mut object: Value,
    device: &Device,
    out: &Output,
) -> Outcome {
    result.save_mtx(path)?;
    let not_finite = measure::count_not_finite(result.values());
    if not_finite > 0 {
        eprintln!(
            "warning: {not_finite} values of the result are infinite or NaN; an input was, or {} overflowed",
            T::TYPE
        );
    }
    let saturated = measure::count_saturated(result.values());
    if saturated > 0 {
        eprintln!(
            "warning: {saturated} values of the result are the largest {}; larger ones saturate, which --scale-d avoids",
            T::TYPE
        );
    }
    let (rows, cols, info) = (result.nrows(), result.ncols(), device.info());
    (object["output"], object["type"]) = (json!(path.display().to_string()), json!(T::TYPE.name()));
    (object["rows"], object["cols"], object["not_finite"]) = (json!(rows), json!(cols), json!(not_finite));
    // Standard output may be the result itself.
    out.status(
        &on_device(info, object),
        format_args!("Wrote {} ({rows}x{cols}, {}), computed on {info}", path.display(), T::TYPE),
    )?;
    Ok(())
}
