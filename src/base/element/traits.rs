//! The Rust types that buffers hold, and what generic code can ask of them.

use std::cmp::Ordering;
use std::fmt;

use num_complex::{Complex32, Complex64};

use super::ElementType;
use super::table::element_table;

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
        #[doc(hidden)]
        const STORED_AS: super::ElementType;
        #[doc(hidden)]
        fn conjugate(self) -> Self {
            self
        }
    }
}

/// A type that a [`Buffer`](crate::Buffer) can hold: an [`Element`], a 32- or 64-bit integer for
/// indices, or an 8-bit one for the codes of a [`Blocked`](crate::Blocked). Sealed.
pub trait Storable: bytemuck::Pod + fmt::Debug + PartialEq + Send + Sync + sealed::Bits {}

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
    /// The type of the same kind, real or complex, whose parts are `f32`.
    type Single: Field<Double = Self::Double>;
    /// The one whose parts are `f64`.
    type Double: Field;
    /// 0, for code that is generic in the type.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

/// `f32` or `f64`. Sealed.
pub trait Real: Field<Real = Self> {}

/// One of the 8-bit types. Sealed.
pub trait Fp8: Element<Compute = f32> {}

macro_rules! implement {
    (
        fields { $($(#[$_f:meta])* $field:ident: $field_type:ty, $_fn:literal, $_fb:literal, $_fa:ident, $_fc:expr;)+ }
        narrow { $($(#[$_n:meta])* $narrow:ident: $narrow_type:ty, $_nn:literal, $_nb:literal, $_na:ident,
            $class:ident $_parameters:tt;)+ }
        integers { $($index:ident: $index_type:ty, $_in:literal, $_ib:literal, $_ia:ident, $_ic:expr;)+ }
    ) => {
        $(implement!(@element $field: $field_type, $field_type);)+
        $(
            implement!(@element $narrow: $narrow_type, f32);
            implement!(@$class $narrow_type);

            impl sealed::Convert for $narrow_type {
                #[inline]
                fn widen(self) -> Complex64 {
                    f64::from(self.to_f32()).into()
                }

                #[inline]
                fn narrow(value: impl Into<Complex64>) -> Self {
                    Self::from_f32(to_odd(value.into().re))
                }
            }
        )+
        $(
            impl Storable for $index_type {}

            impl sealed::Bits for $index_type {
                const STORED_AS: ElementType = ElementType::$index;
            }
        )+
    };
    (@element $variant:ident: $ty:ty, $compute:ty) => {
        impl Element for $ty {
            type Compute = $compute;
            const TYPE: ElementType = ElementType::$variant;
        }

        impl Storable for $ty {}

        impl sealed::Bits for $ty {
            const STORED_AS: ElementType = ElementType::$variant;

            fn conjugate(self) -> Self {
                use sealed::Convert;
                Self::narrow(self.widen().conj())
            }
        }
    };
    (@Half $ty:ty) => {};
    (@Fp8 $ty:ty) => { impl Fp8 for $ty {} };
}

element_table!([implement]);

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

macro_rules! fields {
    ($($ty:ty: $real:ty, $single:ty, $double:ty, $zero:expr, $one:expr, $widen:expr, $narrow:expr;)+) => {$(
        impl Field for $ty {
            type Real = $real;
            type Single = $single;
            type Double = $double;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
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

fields! {
    f32: f32, f32, f64, 0.0, 1.0, f64::from, |z| z.re as f32;
    f64: f64, f32, f64, 0.0, 1.0, |x| x, |z| z.re;
    Complex32: f32, Complex32, Complex64, Complex32::new(0.0, 0.0), Complex32::new(1.0, 0.0),
        |z| Complex64::new(z.re.into(), z.im.into()), |z| Complex32::new(z.re as f32, z.im as f32);
    Complex64: f64, Complex32, Complex64, Complex64::new(0.0, 0.0), Complex64::new(1.0, 0.0), |z| z, |z| z;
}

impl Real for f32 {}
impl Real for f64 {}
