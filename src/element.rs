//! The number types that buffers hold.

use std::{fmt, str::FromStr};

use half::f16;

use crate::error::{Error, error};

/// An element type as a run-time value. It prints and parses as on the command line: `f32`, `f16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// IEEE binary32.
    F32,
    /// IEEE binary16.
    F16,
}

impl ElementType {
    pub(crate) const ALL: &[Self] = &[Self::F32, Self::F16];

    /// Bytes in one element.
    pub const fn size(self) -> u64 {
        match self {
            Self::F32 => 4,
            Self::F16 => 2,
        }
    }

    /// The short name, such as `"f32"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for ElementType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|ty| ty.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|ty| ty.name()).collect();
            error!(InvalidArgument, "`{name}` is not an element type; the types are {}", known.join(", "))
        })
    }
}

pub(crate) mod sealed {
    /// Host conversions. Not part of the API: they may change with the set of types.
    pub trait Convert {
        #[doc(hidden)]
        fn widen(self) -> f64;
        #[doc(hidden)]
        fn narrow(value: f64) -> Self;
    }
}

/// A type that a [`Buffer`](crate::Buffer) can hold. Sealed.
pub trait Element: bytemuck::Pod + fmt::Debug + PartialEq + Send + Sync + sealed::Convert {
    /// The type in which products of this type are summed.
    type Compute: Field;
    /// This type as a run-time value.
    const TYPE: ElementType;
}

/// An element type that is its own compute type, as scalars and sparse matrices need. Sealed.
pub trait Field: Element<Compute = Self> {}

impl Element for f32 {
    type Compute = f32;
    const TYPE: ElementType = ElementType::F32;
}

impl Field for f32 {}

impl sealed::Convert for f32 {
    #[inline]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline]
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Element for f16 {
    type Compute = f32;
    const TYPE: ElementType = ElementType::F16;
}

impl sealed::Convert for f16 {
    #[inline]
    fn widen(self) -> f64 {
        self.to_f64()
    }

    #[inline]
    fn narrow(value: f64) -> Self {
        f16::from_f64(value)
    }
}

/// Evaluates the body with `$T` naming the Rust type of a run-time [`ElementType`].
macro_rules! with_element {
    ($ty:expr, $T:ident => $body:expr) => {
        match $ty {
            $crate::element::ElementType::F32 => {
                type $T = f32;
                $body
            }
            $crate::element::ElementType::F16 => {
                type $T = half::f16;
                $body
            }
        }
    };
}

pub(crate) use with_element;
