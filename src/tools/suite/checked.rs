//! The outcome of a check, and the plainest checks.

use std::fmt;

use crate::{Element, Error, ErrorKind};

/// Why a case did not pass.
#[derive(Clone, Debug)]
pub enum Fault {
    /// A wrong result, or an error where none was due.
    Failed(String),
    /// The case does not apply to this device, for the reason given.
    Unsupported(String),
}

/// The result of a case or of one check within it.
pub type Checked<T = ()> = Result<T, Fault>;

impl Fault {
    pub(super) fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Failed(why) => Self::Failed(format!("{place}: {why}")),
            unsupported => unsupported,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Failed(why) | Self::Unsupported(why)) = self;
        f.write_str(why)
    }
}

impl std::error::Error for Fault {}

/// Fails the case unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::tools::suite::checked::Fault::Failed(format!($($message)+)));
        }
    };
}
pub(super) use ensure;

pub(super) fn same<T: PartialEq + fmt::Debug>(got: &[T], wanted: &[T]) -> Checked {
    ensure!(got.len() == wanted.len(), "got {} elements, expected {}", got.len(), wanted.len());
    match got.iter().zip(wanted).position(|(got, wanted)| got != wanted) {
        Some(i) => Err(Fault::Failed(format!("element {i} is {:?}, expected {:?}", got[i], wanted[i]))),
        None => Ok(()),
    }
}

/// Passes if the call failed with this kind of error, and its message has `cause` in it.
pub(super) fn refused<T>(result: crate::Result<T>, kind: ErrorKind, cause: &str) -> Checked<Error> {
    let Err(error) = result else {
        return Err(Fault::Failed(format!("expected an error about `{cause}`, but the call succeeded")));
    };
    ensure!(
        error.kind() == kind && error.to_string().contains(cause),
        "expected {kind:?} about `{cause}`, got {:?}: {error}",
        error.kind()
    );
    Ok(error)
}

/// Fails unless two results have the same bits.
pub(super) fn identical<T: Element>(first: &[T], second: &[T], what: &str) -> Checked {
    ensure!(bytemuck::cast_slice::<T, u8>(first) == bytemuck::cast_slice::<T, u8>(second), "{what} gave other bits");
    Ok(())
}
