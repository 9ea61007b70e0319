//! Matrix Market in, Matrix Market out.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Chain, Read};
use std::path::Path;

use serde_json::{Value, json};
use wavelin::__private::measure;
use wavelin::{Device, Element, HostMatrix};

use crate::Outcome;
use crate::output::{Output, on_device};

/// A file whose header has been looked at. It is read once, since it may be a pipe, and never held whole.
pub struct Input<'a> {
    pub path: &'a Path,
    pub is_complex: bool,
    seen: Vec<u8>,
    rest: File,
}

/// Keeps a copy of what is read through it.
struct Recorder<'a>(&'a File, &'a mut Vec<u8>);

impl Read for Recorder<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|&len| self.1.extend(&bytes[..len]))
    }
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Outcome<Self> {
        let (rest, mut seen) = (File::open(path).map_err(|error| named(path, error))?, Vec::new());
        let is_complex = measure::holds_complex(Recorder(&rest, &mut seen)).map_err(|error| named(path, error))?;
        Ok(Self { path, is_complex, seen, rest })
    }

    /// Reads on to the end, so it serves once.
    pub fn parse<'b, T>(&'b self, parse: impl FnOnce(Chain<&'b [u8], &'b File>) -> wavelin::Result<T>) -> Outcome<T> {
        Ok(parse(self.seen.chain(&self.rest)).map_err(|error| named(self.path, error))?)
    }
}

fn named(path: &Path, error: impl Display) -> String {
    format!("{}: {error}", path.display())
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
