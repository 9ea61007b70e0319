//! Where a result goes, and what is said of it.

use std::io::{self, Write};
use std::path::Path;

use same_file::Handle;
use serde_json::{Value, json};
use wavelin::__private::{files, inspect};
use wavelin::{Device, ElementType, Field, HostMatrix};

use crate::Outcome;
use crate::output::{Output, on_device};

/// Names that promise a format which is not written.
const UNWRITTEN: [&str; 9] = ["npz", "mat", "zip", "tar", "tgz", "bz2", "xz", "zst", "7z"];

/// An output that can be written, and is none of the inputs.
pub struct Destination<'a> {
    path: &'a Path,
    is_npy: bool,
}

/// A result on the host, and how it came about.
pub struct Answer<S> {
    pub values: HostMatrix<S>,
    /// The type that it is rounded to.
    pub ty: ElementType,
    /// Whether every input was finite, so that a value which is not has overflowed.
    pub from_finite: bool,
    /// Whether the right operand had one axis.
    pub is_vector: bool,
}

/// The file on a disk that `path` names by any route. A pipe or a terminal may be both read and written.
fn identity(path: &Path, standard: fn() -> io::Result<Handle>) -> Option<Handle> {
    let handle = if path == "-" { standard() } else { Handle::from_path(Some(path).filter(|path| path.is_file())?) };
    handle.ok().filter(|handle| handle.as_file().metadata().is_ok_and(|it| it.is_file()))
}

/// Refuses an output that is one of the inputs, or that cannot be written.
pub fn check_output(path: &Path, inputs: &[&Path]) -> Outcome {
    let (shown, own) = (path.display(), identity(path, Handle::stdout));
    if let Some(input) = inputs.iter().find(|input| own.is_some() && identity(input, Handle::stdin) == own) {
        let input = input.display();
        return Err(format!("the output {shown} is the same file as the input {input}; choose another name").into());
    }
    if path == "-" { Ok(()) } else { Ok(files::check_writable(path)?) }
}

/// Whether two outputs would be one file, which need not exist yet.
pub fn is_same_place(first: &Path, second: &Path) -> bool {
    fn are_one<T: PartialEq>([first, second]: [Option<T>; 2]) -> bool {
        first.is_some() && first == second
    }
    are_one([first, second].map(|path| identity(path, Handle::stdout))) || are_one([first, second].map(files::place_of))
}

impl<'a> Destination<'a> {
    /// Refuses a bad output before any work is done.
    pub fn new(path: &'a Path, inputs: &[&Path]) -> Outcome<Self> {
        if inputs.iter().filter(|&&input| input == "-").count() > 1 {
            return Err("standard input can be read only once, so only one matrix may be `-`".into());
        }
        check_output(path, inputs)?;
        let shown = path.display();
        let name = path.to_string_lossy().to_ascii_lowercase();
        let extension = Path::new(name.strip_suffix(".gz").unwrap_or(&name)).extension().unwrap_or_default();
        if let Some(format) = UNWRITTEN.iter().find(|&format| extension == *format) {
            return Err(format!("{shown}: a result cannot be written as .{format}; use .mtx, .mtx.gz or .npy").into());
        }
        Ok(Self { path, is_npy: extension == "npy" })
    }

    /// Writes a result, and reports it with the fields of `object`.
    pub fn save<S: Field>(&self, answer: Answer<S>, mut object: Value, device: &Device, out: &Output) -> Outcome {
        let Answer { values, ty, from_finite, is_vector } = answer;
        let not_finite = inspect::count_not_finite(values.values());
        if not_finite > 0 && from_finite {
            let cause = format!("{not_finite} of its values are infinite or NaN, from finite input");
            return Err(format!("the result overflows {}: {cause}{}", S::TYPE, advice(S::TYPE)).into());
        }
        let (values, saturated) = match ty == S::TYPE {
            true => (values, 0),
            false => files::round_result(&values, ty).map_err(|error| {
                format!("the result overflows or underflows: {error}; use --scale-d, or a wider --out-type")
            })?,
        };
        self.write(&|output| match self.is_npy {
            true => files::write_npy(&values, ty, is_vector, output),
            false => files::write_mtx(&values, output),
        })?;
        if not_finite > 0 {
            out.note(format_args!("warning: {not_finite} values of the result are infinite or NaN, as an input was"))?;
        }
        if saturated > 0 {
            out.note(format_args!("warning: {saturated} values of the result saturated {ty}, which --scale-d avoids"))?;
        }
        let (rows, cols, info, path) = (values.nrows(), values.ncols(), device.info(), self.path.display());
        (object["output"], object["type"]) = (json!(path.to_string()), json!(ty.name()));
        (object["rows"], object["cols"]) = (json!(rows), json!(cols));
        (object["not_finite"], object["saturated"]) = (json!(not_finite), json!(saturated));
        let text = format_args!("Wrote {path} ({rows}x{cols}, {ty}), computed on {info}");
        Ok(out.status(&on_device(info, object), text)?)
    }

    fn write(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Outcome {
        if self.path == "-" { Ok(write(&mut io::stdout().lock())?) } else { Ok(files::save(self.path, write)?) }
    }
}

/// What to do about a result that the range of `ty` cannot hold.
pub fn advice(ty: ElementType) -> &'static str {
    match ty {
        ElementType::F32 => "; try --type f64",
        ElementType::C32 => "; try --type c64",
        _ => "; scale the input",
    }
}
