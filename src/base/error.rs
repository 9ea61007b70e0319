//! The one error type, and the causes a program can tell apart.

use std::{fmt, io};

use super::report::{Report, Stop};

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong on every device.
    InvalidArgument,
    /// The request is valid, but this device lacks a feature or has too low a limit.
    Unsupported,
    /// No device matches the selector.
    NoDevice,
    /// Host or device memory ran out.
    OutOfMemory,
    /// The device stopped working. Its buffers are gone. Open it again, or restart the program if the error says so.
    DeviceLost,
    /// A diagonal entry that must be divided by is missing or zero. [`Error::pivot`] has the row.
    ZeroPivot,
    /// An iterative solve did not reach its tolerance. [`Error::report`] says how far it got, and why.
    NotConverged,
    /// A factorisation or an iteration met a number that it cannot go on with. The first has an
    /// [`Error::pivot`], and the second an [`Error::report`].
    Breakdown,
    /// A file is malformed. The message has the line.
    Parse,
    /// Reading or writing a file failed.
    Io,
    /// The caller's own operator or hook failed, and said so with [`Error::external`].
    External,
}

/// What is wrong with a diagonal entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PivotFault {
    /// The pattern has no entry there.
    Missing,
    /// The entry is stored, and is zero. In a factorisation, it became zero.
    Zero,
    /// A Cholesky factorisation made it negative.
    Negative,
    /// In a factorisation, it or another entry of its row is infinite or NaN.
    NotFinite,
    /// The matching of an [`Ilut`](crate::Ilut) passed its limit of steps while it looked for one.
    Unmatched,
}

impl fmt::Display for PivotFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "missing",
            Self::Zero => "zero",
            Self::Negative => "negative",
            Self::NotFinite => "infinite or NaN",
            Self::Unmatched => "unmatched",
        })
    }
}

/// The first diagonal entry that stops a solve or a factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pivot {
    /// The row, counted from 0.
    pub row: u64,
    /// What is wrong with it.
    pub fault: PivotFault,
}

/// A refused or failed call. The message names the argument, its value and what was allowed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    detail: Option<Detail>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

#[derive(Debug)]
enum Detail {
    Pivot(Pivot),
    Report(Report),
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), detail: None, source: None }
    }

    /// A failure in the caller's own [`Operator`](crate::Operator) or hook, to be passed up through a solve.
    pub fn external(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let cause = cause.into();
        Self { kind: ErrorKind::External, message: cause.to_string(), detail: None, source: Some(cause) }
    }

    /// `kind` is [`ErrorKind::ZeroPivot`] for an entry as it was given, and [`ErrorKind::Breakdown`] for a computed one.
    pub(crate) fn at_pivot(kind: ErrorKind, pivot: Pivot) -> Self {
        let Pivot { row, fault } = pivot;
        let message = match kind {
            ErrorKind::Breakdown if fault == PivotFault::NotFinite => format!(
                "an entry of the factors' row {row} (counted from 0) is {fault}; check the matrix, or try a diagonal shift"
            ),
            ErrorKind::Breakdown => {
                format!("the pivot of row {row} (counted from 0) is {fault}; a diagonal shift may avoid that")
            }
            _ => format!("the diagonal entry of row {row} (counted from 0) is {fault}"),
        };
        Self { detail: Some(Detail::Pivot(pivot)), ..Self::new(kind, message) }
    }

    /// The same error in other words.
    pub(crate) fn saying(self, message: String) -> Self {
        Self { message, ..self }
    }

    pub(crate) fn unsolved(report: Report, message: String) -> Self {
        let kind = if report.stop == Stop::Breakdown { ErrorKind::Breakdown } else { ErrorKind::NotConverged };
        Self { detail: Some(Detail::Report(report)), ..Self::new(kind, message) }
    }

    /// Puts `place: ` before the message.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The row at fault, if a triangle is singular or a factorisation broke down.
    pub fn pivot(&self) -> Option<Pivot> {
        if let Some(Detail::Pivot(pivot)) = self.detail { Some(pivot) } else { None }
    }

    /// How an iterative solve ended, if it ran and did not converge.
    pub fn report(&self) -> Option<Report> {
        if let Some(Detail::Report(report)) = self.detail { Some(report) } else { None }
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        if cfg!(target_family = "wasm") && cause.kind() == io::ErrorKind::Unsupported {
            return Self::new(ErrorKind::Unsupported, "a browser has no files; use `read_mtx` or `write_mtx`");
        }
        Self { kind: ErrorKind::Io, message: cause.to_string(), detail: None, source: Some(cause.into()) }
    }
}

/// An [`Error`] of the given kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::base::error::Error::new($crate::base::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns [`ErrorKind::InvalidArgument`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::base::error::error!(InvalidArgument, $($message)+));
        }
    };
}

pub(crate) use {error, require};

/// `len` zeroed elements on the host, or an error where `vec!` would abort.
pub(crate) fn zeroed_vec<T: bytemuck::Zeroable>(len: u64) -> Result<Vec<T>> {
    usize::try_from(len).ok().and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok()).ok_or_else(|| {
        error!(OutOfMemory, "the host cannot allocate {} bytes", u128::from(len) * size_of::<T>() as u128)
    })
}

/// Refuses work whose many small allocations, of about this size in all, would abort the process.
pub(crate) fn check_room(bytes: u64) -> Result<()> {
    // The pages are never touched, so this costs nothing. The optimiser must not remove it.
    zeroed_vec::<u8>(bytes).map(|room| drop(std::hint::black_box(room)))
}
