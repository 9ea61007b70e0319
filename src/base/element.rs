//! The number types that buffers hold.

use std::{cmp::Ordering, fmt, str::FromStr};

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::error::{Error, error};
use super::fp8::{F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz};

/// An element type as a run-time value. It prints and parses as on the command line: `f32`, `e4m3`.
// The kernels number the types in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `c32`: [`Complex32`].
    C32,
    /// `c64`: [`Complex64`].
    C64,
    /// `f16`: IEEE binary16.
    F16,
    /// `bf16`: the upper half of an `f32`.
    Bf16,
    /// `e4m3`: [`F8E4M3`].
    E4M3,
    /// `e5m2`: [`F8E5M2`].
    E5M2,
    /// `e4m3fnuz`: [`F8E4M3Fnuz`].
    E4M3Fnuz,
    /// `e5m2fnuz`: [`F8E5M2Fnuz`].
    E5M2Fnuz,
}

use ElementType::*;

impl ElementType {
    pub(crate) const ALL: &[Self] = &[F32, F64, C32, C64, F16, Bf16, E4M3, E5M2, E4M3Fnuz, E5M2Fnuz];

    /// Bytes in one element.
    pub const fn size(self) -> u64 {
        match self {
            C64 => 16,
            F64 | C32 => 8,
            F32 => 4,
            F16 | Bf16 => 2,
            E4M3 | E5M2 | E4M3Fnuz | E5M2Fnuz => 1,
        }
    }

    /// The short name, such as `"f32"`.
    pub const fn name(self) -> &'static str {
        ["f32", "f64", "c32", "c64", "f16", "bf16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"][self as usize]
    }

    /// The type in which products of this type are summed.
    pub const fn compute(self) -> Self {
        if self.size() < 4 { F32 } else { self }
    }

    /// Whether it has an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, C32 | C64)
    }

    pub(crate) const fn is_fp8(self) -> bool {
        self.size() == 1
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
        match self {
            F32 | C32 => f32::MAX.into(),
            F64 | C64 => f64::MAX,
            F16 => f16::MAX.into(),
            Bf16 => bf16::MAX.into(),
            // These saturate.
            _ => self.round(f64::INFINITY.into()).re,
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
        Self::ALL.iter().copied().find(|ty| ty.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|ty| ty.name()).collect();
            error!(InvalidArgument, "`{name}` is not an element type; the types are {}", known.join(", "))
        })
    }
}

pub(crate) mod sealed {
    use num_complex::Complex64;

    /// Host conversions, through the one type that holds every other exactly. Not part of the API.
    pub trait Convert {
        #[doc(hidden)]
        fn widen(self) -> Complex64;
        /// A real type drops the imaginary part.
        #[doc(hidden)]
        fn narrow(value: impl Into<Complex64>) -> Self;
    }

    /// What copying needs to know of a type. Not part of the API.
    pub trait Bits: Sized {
        /// The element type that kernels move it as.
        #[doc(hidden)]
        const MOVED_AS: crate::ElementType;
        #[doc(hidden)]
        fn conjugate(self) -> Self {
            self
        }
    }
}

/// A type that a [`Buffer`](crate::Buffer) can hold: an [`Element`], or a 32- or 64-bit integer for
/// sparse indices. Sealed.
pub trait Storable: bytemuck::Pod + fmt::Debug + PartialEq + Send + Sync + sealed::Bits {}

macro_rules! integers {
    ($($ty:ty: $moved_as:ident),+) => {$(
        impl Storable for $ty {}

        impl sealed::Bits for $ty {
            const MOVED_AS: ElementType = $moved_as;
        }
    )+};
}

integers!(i32: F32, u32: F32, i64: F64, u64: F64);

/// A type that routines compute with. Sealed.
pub trait Element: Storable + sealed::Convert {
    /// The type in which products of this type are summed: `f32` for every narrower type.
    type Compute: Field;
    /// This type as a run-time value.
    const TYPE: ElementType;

    /// The nearest value, rounded as the device rounds it. This is for code that is generic in the type.
    fn from_compute(value: Self::Compute) -> Self {
        Self::narrow(sealed::Convert::widen(value))
    }

    /// The same value in the compute type.
    fn to_compute(self) -> Self::Compute {
        sealed::Convert::narrow(self.widen())
    }
}

/// An element type that is its own compute type: `f32`, `f64`, [`Complex32`] or [`Complex64`]. Sealed.
pub trait Field: Element<Compute = Self> {
    /// The type of its magnitude.
    type Real: Real;
    /// 0, for code that is generic in the type.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

/// `f32` or `f64`. Sealed.
pub trait Real: Field<Real = Self> {}

/// One of the four 8-bit types. Sealed.
pub trait Fp8: Element<Compute = f32> {}

macro_rules! elements {
    ($($ty:ty: $variant:ident in $compute:ty, $widen:expr, $narrow:expr;)+) => {$(
        impl Element for $ty {
            type Compute = $compute;
            const TYPE: ElementType = $variant;
        }

        impl Storable for $ty {}

        impl sealed::Bits for $ty {
            const MOVED_AS: ElementType = $variant;

            fn conjugate(self) -> Self {
                use sealed::Convert;
                Self::narrow(self.widen().conj())
            }
        }

        impl sealed::Convert for $ty {
            #[inline]
            fn widen(self) -> Complex64 {
                let widen: fn(Self) -> _ = $widen;
                Complex64::from(widen(self))
            }

            #[inline]
            fn narrow(value: impl Into<Complex64>) -> Self {
                let narrow: fn(Complex64) -> Self = $narrow;
                narrow(value.into())
            }
        }
    )+};
}

/// `x` if f32 holds it, and else whichever of its two neighbours is odd. That keeps which side of a
/// narrower type's tie it lies on, so rounding on from here is rounding once.
fn to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    match f64::from(nearest).partial_cmp(&x) {
        Some(Ordering::Less) if nearest.to_bits().is_multiple_of(2) => nearest.next_up(),
        Some(Ordering::Greater) if nearest.to_bits().is_multiple_of(2) => nearest.next_down(),
        _ => nearest,
    }
}

elements! {
    f32: F32 in f32, f64::from, |z| z.re as f32;
    f64: F64 in f64, |x| x, |z| z.re;
    Complex32: C32 in Complex32, |z| Complex64::new(z.re.into(), z.im.into()), |z| Complex32::new(z.re as f32, z.im as f32);
    Complex64: C64 in Complex64, |z| z, |z| z;
    f16: F16 in f32, f64::from, |z| f16::from_f32(to_odd(z.re));
    bf16: Bf16 in f32, f64::from, |z| bf16::from_f32(to_odd(z.re));
    F8E4M3: E4M3 in f32, |x| f64::from(x.to_f32()), |z| F8E4M3::from_f32(to_odd(z.re));
    F8E5M2: E5M2 in f32, |x| f64::from(x.to_f32()), |z| F8E5M2::from_f32(to_odd(z.re));
    F8E4M3Fnuz: E4M3Fnuz in f32, |x| f64::from(x.to_f32()), |z| F8E4M3Fnuz::from_f32(to_odd(z.re));
    F8E5M2Fnuz: E5M2Fnuz in f32, |x| f64::from(x.to_f32()), |z| F8E5M2Fnuz::from_f32(to_odd(z.re));
}

macro_rules! fields {
    ($($ty:ty: $real:ty, $zero:expr, $one:expr;)+) => {$(
        impl Field for $ty {
            type Real = $real;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
        }
    )+};
}

fields! {
    f32: f32, 0.0, 1.0;
    f64: f64, 0.0, 1.0;
    Complex32: f32, Complex32::new(0.0, 0.0), Complex32::new(1.0, 0.0);
    Complex64: f64, Complex64::new(0.0, 0.0), Complex64::new(1.0, 0.0);
}

impl Real for f32 {}
impl Real for f64 {}
impl Fp8 for F8E4M3 {}
impl Fp8 for F8E5M2 {}
impl Fp8 for F8E4M3Fnuz {}
impl Fp8 for F8E5M2Fnuz {}

/// Evaluates the body with `$T` naming the Rust type of a run-time [`ElementType`]. `in f32` covers
/// the types that compute in f32, and `in Field` the compute types. Not part of the API.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_element {
    ($ty:expr, $T:ident => $body:expr) => {
        match $ty {
            ty if ty.size() < 4 => $crate::__with_element!(ty, $T in f32 => $body),
            ty => $crate::__with_element!(ty, $T in Field => $body),
        }
    };
    ($ty:expr, $T:ident in f32 => $body:expr) => {
        $crate::__with_element!(@ $ty, $T, $body, f32, F16 $crate::f16, Bf16 $crate::bf16, E4M3 $crate::F8E4M3,
            E5M2 $crate::F8E5M2, E4M3Fnuz $crate::F8E4M3Fnuz, E5M2Fnuz $crate::F8E5M2Fnuz)
    };
    ($ty:expr, $T:ident in Field => $body:expr) => {
        $crate::__with_element!(@ $ty, $T, $body, f32, F64 f64, C32 $crate::Complex32, C64 $crate::Complex64)
    };
    (@ $ty:expr, $T:ident, $body:expr, $rest:ty, $($variant:ident $rust:ty),+) => {
        match $ty {
            $($crate::ElementType::$variant => {
                type $T = $rust;
                $body
            })+
            _ => {
                type $T = $rest;
                $body
            }
        }
    };
}

pub use __with_element as with_element;

#[test]
fn a_narrow_type_rounds_an_f64_once() {
    for &ty in ElementType::ALL.iter().filter(|ty| ty.size() < 4) {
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
