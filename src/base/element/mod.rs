//! The number types that buffers hold, as run-time values.

mod table;
mod traits;

use std::fmt;
use std::str::FromStr;

use num_complex::Complex64;

use super::error::{Error, error};
use super::fp8::Encoding;
use ElementType::*;

pub use table::with_element;
pub(crate) use traits::sealed;
pub use traits::{Element, Field, Fp8, Real, Storable};

/// What a type's bits mean. A type is never told by its size.
#[derive(Clone, Copy)]
pub(crate) enum ElementClass {
    Real,
    Complex,
    /// Laid out and rounded as IEEE 754's types are, in 16 bits.
    Half {
        mantissa: u32,
        bias: u32,
    },
    /// These saturate where others overflow.
    #[cfg_attr(not(any(feature = "hip", feature = "wgpu")), expect(dead_code, reason = "only kernels are told it"))]
    Fp8(Encoding),
    /// Positions, and the codes of block formats. Routines only store and copy them.
    Integer,
}

struct Row {
    name: &'static str,
    bits: u64,
    accumulator: ElementType,
    class: ElementClass,
}

macro_rules! define {
    (fields { $($fields:tt)+ } narrow { $($narrow:tt)+ } integers { $($integers:tt)+ }) => {
        define!([$($fields)+ $($narrow)+] [$($integers)+]);
    };
    (
        [$($(#[$doc:meta])* $float:ident: $rust:ty, $name:literal, $bits:literal, $accumulator:ident, $class:expr;)+]
        [$($index:ident: $index_rust:ty, $index_name:literal, $index_bits:literal, $index_sum:ident, $index_class:expr;)+]
    ) => {
        /// An element type as a run-time value. It prints and parses as on the command line: `f32`, `e4m3`.
        ///
        /// It also parses from the names that safetensors has, such as `BF16` and `F8_E4M3`. `F8_E8M0` and `F4` give `u8`,
        /// which holds one exponent or two codes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $($(#[$doc])* $float,)+
            $(#[doc = concat!("`", $index_name, "`, which is stored but not computed with.")] $index,)+
        }

        impl ElementType {
            /// The types that routines compute with.
            pub(crate) const ALL: &[Self] = &[$($float),+];
            /// Those and the integers, in the order of their numbers.
            pub(crate) const STORABLE: &[Self] = &[$($float,)+ $($index),+];
        }

        const ROWS: &[Row] = {
            use ElementClass::*;
            &[
                $(Row { name: $name, bits: $bits, accumulator: $accumulator, class: $class },)+
                $(Row { name: $index_name, bits: $index_bits, accumulator: $index_sum, class: $index_class },)+
            ]
        };

        const _: () = {
            $(assert!(8 * size_of::<$rust>() == $bits);)+
            $(assert!(8 * size_of::<$index_rust>() == $index_bits);)+
        };
    };
}

table::element_table!([define]);

impl ElementType {
    /// Bytes in one element.
    pub const fn size(self) -> u64 {
        ROWS[self as usize].bits / 8
    }

    /// The short name, such as `"f32"`.
    pub const fn name(self) -> &'static str {
        ROWS[self as usize].name
    }

    /// The type in which products of this type are summed.
    pub const fn compute(self) -> Self {
        ROWS[self as usize].accumulator
    }

    pub(crate) const fn class(self) -> ElementClass {
        ROWS[self as usize].class
    }

    /// Whether it has an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self.class(), ElementClass::Complex)
    }

    pub(crate) const fn is_fp8(self) -> bool {
        matches!(self.class(), ElementClass::Fp8(_))
    }

    /// Whether it is summed in a wider type than itself.
    pub(crate) const fn is_narrow(self) -> bool {
        matches!(self.class(), ElementClass::Half { .. } | ElementClass::Fp8(_))
    }

    /// The compute type's real part.
    pub(crate) const fn real(self) -> Self {
        if matches!(self, F64 | C64) { F64 } else { F32 }
    }

    /// The distance from 1 to the next value of the compute type.
    pub(crate) fn epsilon(self) -> f64 {
        if self.real() == F64 { f64::EPSILON } else { f32::EPSILON.into() }
    }

    /// The largest finite value.
    pub(crate) fn largest(self) -> f64 {
        match self.class() {
            ElementClass::Half { mantissa, bias } => (2.0 - 0.5f64.powi(mantissa as i32)) * 2f64.powi(bias as i32),
            ElementClass::Fp8(_) => self.round(f64::INFINITY.into()).re,
            _ if self.real() == F64 => f64::MAX,
            _ => f32::MAX.into(),
        }
    }

    /// The nearest value of this type.
    pub(crate) fn round(self, value: Complex64) -> Complex64 {
        use sealed::Convert;
        with_element!(self, T => T::narrow(value).widen())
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
        let lower = name.to_lowercase();
        let own = match &*lower {
            "f8_e8m0" | "f4" => "u8",
            other => other.strip_prefix("f8_").filter(|rest| rest.starts_with('e')).unwrap_or(other),
        };
        Self::STORABLE.iter().copied().find(|ty| ty.name() == own).ok_or_else(|| {
            let known: Vec<_> = Self::STORABLE.iter().map(|ty| ty.name()).collect();
            error!(InvalidArgument, "`{name}` is not an element type; the types are {}", known.join(", "))
        })
    }
}

#[test]
fn a_narrow_type_rounds_an_f64_once() {
    for &ty in ElementType::ALL.iter().filter(|ty| ty.is_narrow()) {
        let decode = |code: u16| {
            let bytes = if ty.size() == 1 { [code as u8; 2] } else { code.to_ne_bytes() };
            with_element!(ty, T in f32 => sealed::Convert::widen(bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()])).re)
        };
        for code in (0..).take_while(|&code| decode(code) < ty.largest()) {
            let (low, high) = (decode(code), decode(code + 1));
            let tie = (low + high) / 2.0;
            for sign in [1.0, -1.0] {
                let rounded = [tie.next_down(), tie, tie.next_up()].map(|x| ty.round((sign * x).into()).re * sign);
                assert_eq!(rounded, [low, decode(code + code % 2), high], "{ty} at {tie}");
            }
        }
        let top = if ty.is_fp8() { ty.largest() } else { f64::INFINITY };
        assert_eq!([1e300, -1e300, 1e-300].map(|x| ty.round(x.into()).re), [top, -top, 0.0]);
    }
}
