//! The one table of the types that buffers hold. The enum, the Rust types' traits, the run-time dispatch and the
//! kernels' constants are all made from it.

/// Hands the table to a macro, after some arguments of its own. Not part of the API.
///
/// A row is the variant, the Rust type, the name, the bits in an element, the type that it is summed in, and its class.
#[doc(hidden)]
#[macro_export]
macro_rules! __element_table {
    ([$($then:tt)+] $($arguments:tt)*) => {
        $($then)+! {
            $($arguments)*
            fields {
                /// `f32`.
                F32: f32, "f32", 32, F32, Real;
                /// `f64`.
                F64: f64, "f64", 64, F64, Real;
                /// `c32`: [`Complex32`](crate::Complex32).
                C32: $crate::Complex32, "c32", 64, C32, Complex;
                /// `c64`: [`Complex64`](crate::Complex64).
                C64: $crate::Complex64, "c64", 128, C64, Complex;
            }
            narrow {
                /// `f16`: IEEE binary16.
                F16: $crate::f16, "f16", 16, F32, Half { mantissa: 10, bias: 15 };
                /// `bf16`: the upper half of an `f32`.
                Bf16: $crate::bf16, "bf16", 16, F32, Half { mantissa: 7, bias: 127 };
                /// `e4m3`: [`F8E4M3`](crate::F8E4M3).
                E4M3: $crate::F8E4M3, "e4m3", 8, F32, Fp8($crate::F8E4M3::ENCODING);
                /// `e5m2`: [`F8E5M2`](crate::F8E5M2).
                E5M2: $crate::F8E5M2, "e5m2", 8, F32, Fp8($crate::F8E5M2::ENCODING);
                /// `e4m3fnuz`: [`F8E4M3Fnuz`](crate::F8E4M3Fnuz).
                E4M3Fnuz: $crate::F8E4M3Fnuz, "e4m3fnuz", 8, F32, Fp8($crate::F8E4M3Fnuz::ENCODING);
                /// `e5m2fnuz`: [`F8E5M2Fnuz`](crate::F8E5M2Fnuz).
                E5M2Fnuz: $crate::F8E5M2Fnuz, "e5m2fnuz", 8, F32, Fp8($crate::F8E5M2Fnuz::ENCODING);
            }
            integers {
                I32: i32, "i32", 32, I32, Integer;
                U32: u32, "u32", 32, U32, Integer;
                I64: i64, "i64", 64, I64, Integer;
                U64: u64, "u64", 64, U64, Integer;
                I8: i8, "i8", 8, I32, Integer;
                U8: u8, "u8", 8, U32, Integer;
            }
        }
    };
}

/// Evaluates the body with `$T` naming the Rust type of a run-time [`ElementType`](crate::ElementType). `in f32` covers
/// the types that compute in f32, `in Field` the compute types, and `in Storable` the integers too. Any other type is a
/// panic. Not part of the API.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_element {
    (@table $group:tt $ty:expr, $T:ident, $body:expr,
        fields { $($(#[$_f:meta])* $field:ident: $field_type:ty, $_fn:literal, $_fb:literal, $_fa:ident, $_fc:expr;)+ }
        narrow { $($(#[$_n:meta])* $narrow:ident: $narrow_type:ty, $_nn:literal, $_nb:literal, $_na:ident, $_nc:expr;)+ }
        integers { $($integer:ident: $integer_type:ty, $_in:literal, $_ib:literal, $_ia:ident, $_ic:expr;)+ }
    ) => {
        $crate::__with_element!(@group $group [$ty, $T, $body] [$($field $field_type,)+] [$($narrow $narrow_type,)+]
            [$($integer $integer_type,)+])
    };
    (@group [] $call:tt [$($fields:tt)+] [$($narrow:tt)+] $_integers:tt) => { $crate::__with_element!(@match $call $($fields)+ $($narrow)+) };
    (@group [Storable] $call:tt [$($fields:tt)+] [$($narrow:tt)+] [$($integers:tt)+]) => {
        $crate::__with_element!(@match $call $($fields)+ $($narrow)+ $($integers)+)
    };
    (@group [f32] $call:tt $_fields:tt [$($narrow:tt)+] $_integers:tt) => { $crate::__with_element!(@match $call F32 f32, $($narrow)+) };
    (@group [Field] $call:tt [$($fields:tt)+] $_narrow:tt $_integers:tt) => { $crate::__with_element!(@match $call $($fields)+) };
    (@match [$ty:expr, $T:ident, $body:expr] $($variant:ident $rust:ty,)+) => {
        match $ty {
            $($crate::ElementType::$variant => {
                type $T = $rust;
                $body
            })+
            #[allow(unreachable_patterns, reason = "one group has every type")]
            other => unreachable!("{other} is not a type that this code was checked for"),
        }
    };
    ($ty:expr, $T:ident $(in $group:ident)? => $body:expr) => {
        $crate::__element_table!([$crate::__with_element] @table [$($group)?] $ty, $T, $body,)
    };
}

pub(super) use __element_table as element_table;
pub use __with_element as with_element;
