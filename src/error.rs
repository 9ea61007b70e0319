//! The one error type, and the causes a program can tell apart.

use std::{fmt, io};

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
    /// The device stopped working. Open it again; its buffers are gone.
    DeviceLost,
    /// A triangular matrix is singular. [`Error::pivot`] has the row.
    ZeroPivot,
    /// A file is malformed. The message has the line.
    Parse,
    /// Reading or writing a file failed.
    Io,
}

/// What is wrong with a diagonal entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PivotFault {
    /// The pattern has no entry there.
    Missing,
    /// The entry is stored, and is zero.
    Zero,
}

impl fmt::Display for PivotFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "missing",
            Self::Zero => "zero",
        })
    }
}

/// The first diagonal entry that makes a triangle singular.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pivot {
    /// The row, counted from 0.
    pub row: u64,
    /// Whether the entry is absent or zero.
    pub fault: PivotFault,
}

/// A refused or failed call. The message names the argument, its value and what was allowed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    pivot: Option<Pivot>,
    source: Option<io::Error>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), pivot: None, source: None }
    }

    pub(crate) fn zero_pivot(pivot: Pivot) -> Self {
        let Pivot { row, fault } = pivot;
        let message = format!("triangular solve: the diagonal entry of row {row} (counted from 0) is {fault}");
        Self { pivot: Some(pivot), ..Self::new(ErrorKind::ZeroPivot, message) }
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

    /// The row at fault, when the kind is [`ErrorKind::ZeroPivot`].
    pub fn pivot(&self) -> Option<Pivot> {
        self.pivot
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self { kind: ErrorKind::Io, message: cause.to_string(), pivot: None, source: Some(cause) }
    }
}

/// An [`Error`] of the given kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns [`ErrorKind::InvalidArgument`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::error!(InvalidArgument, $($message)+));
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
