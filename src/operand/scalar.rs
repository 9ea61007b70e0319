//! Factors such as alpha and the scales, on the host or on the device.

use super::argument::Argument;
use super::buffer::Buffer;
use super::view::VecView;
use crate::base::element::{Field, Real};

/// A host value, or one element on the device that is read when the kernel runs.
///
/// Arguments take `impl Into<Scalar>`: pass a number, a one-element buffer or a one-element view. In
/// a batched call, a batch of one-element vectors gives each entry its own value.
#[derive(Clone, Copy, Debug)]
pub struct Scalar<'a, S: Field>(Place<'a, S>);

#[derive(Clone, Copy, Debug)]
enum Place<'a, S: Field> {
    Host(S),
    Device(VecView<'a, S>),
}

/// A [`Scalar`], or a vector with a factor for each row or column. Whatever converts into a scalar
/// converts into a scale.
#[derive(Clone, Copy, Debug)]
pub struct Scale<'a, S: Real> {
    place: Place<'a, S>,
    spread: Spread,
}

impl<'a, S: Real> Scale<'a, S> {
    /// Element `i` scales row `i`. A batch of vectors gives each entry its own.
    pub fn per_row(factors: impl Into<VecView<'a, S>>) -> Self {
        Self { place: Place::Device(factors.into()), spread: Spread::PerRow }
    }

    /// Element `j` scales column `j`. A batch of vectors gives each entry its own.
    pub fn per_col(factors: impl Into<VecView<'a, S>>) -> Self {
        Self { place: Place::Device(factors.into()), spread: Spread::PerCol }
    }
}

/// Which elements of a matrix share a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spread {
    Whole,
    PerRow,
    PerCol,
}

/// Any of the above, or a bias, without its type.
#[derive(Clone, Debug)]
pub(crate) enum Term {
    Host(num_complex::Complex64),
    Device(Argument, Spread),
}

impl Term {
    pub fn spread(&self) -> Spread {
        if let Self::Device(_, spread) = self { *spread } else { Spread::Whole }
    }
}

impl<S: Field> Place<'_, S> {
    fn erase(self, spread: Spread) -> Term {
        match self {
            Self::Host(value) => Term::Host(value.widen()),
            Self::Device(view) => Term::Device(view.erase(), spread),
        }
    }
}

impl<S: Field> Scalar<'_, S> {
    pub(crate) fn erase(self) -> Term {
        self.0.erase(Spread::Whole)
    }
}

impl<S: Real> Scale<'_, S> {
    pub(crate) fn erase(self) -> Term {
        self.place.erase(self.spread)
    }
}

impl<'a, S: Real> From<Scalar<'a, S>> for Scale<'a, S> {
    fn from(scalar: Scalar<'a, S>) -> Self {
        Self { place: scalar.0, spread: Spread::Whole }
    }
}

macro_rules! scalar_from {
    ($($from:ty => $place:expr;)+) => {$(
        impl<'a, S: Field> From<$from> for Scalar<'a, S> {
            fn from(value: $from) -> Self {
                Self($place(value))
            }
        }

        impl<'a, S: Real> From<$from> for Scale<'a, S> {
            fn from(value: $from) -> Self {
                Scalar::from(value).into()
            }
        }
    )+};
}

fn whole<S: Field>(buffer: &Buffer<S>) -> Place<'_, S> {
    Place::Device(buffer.into())
}

scalar_from! {
    S => Place::Host;
    VecView<'a, S> => Place::Device;
    &'a Buffer<S> => whole;
}
