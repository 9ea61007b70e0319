//! What the ops of a set-up share, whose fields are their kernel's parameters. Those on 32-bit words have one form, and
//! those on numbers one for each compute type.

use super::Family;
use crate::base::element::ElementType;
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::parameters::Parameters;

pub(crate) trait Fields: Sized {
    fn list(p: &mut Parameters<Self>);
}

pub(crate) trait OnWords: Fields {
    fn kernel() -> Description;

    fn launch(&self) -> Grid;
}

pub(super) fn kernel(file: &'static str) -> Description {
    Description::new(file, ElementType::F32).naming(crate::op::pattern::SOURCES)
}

impl<T: OnWords> Family for T {
    type Form = ();

    fn forms(input: ElementType, _: &Capabilities) -> Vec<()> {
        Vec::from_iter((input == ElementType::F32).then_some(()))
    }

    fn describe((): &()) -> Description {
        T::kernel()
    }

    fn parameters((): &(), p: &mut Parameters<Self>) {
        T::list(p);
    }

    fn form(&self) {}

    fn grid(&self) -> Grid {
        self.launch()
    }
}

/// Defines such an op. A field is an array that is `Read`, `Write` or `Atomic`; an `Optional` one to read, for which
/// the kernel also gets the flag `has_NAME`; a `Strided` vector of integers; a `Size`; a `Flag`; or a `Choice` of an enum.
macro_rules! on_words {
    ($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ident $(<$of:ty>)?,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: on_words!(@type $kind $($of)?),)+
        }

        impl super::words::Fields for $name {
            fn list(p: &mut $crate::op::Parameters<Self>) {
                $(on_words!(@list p $field $kind);)+
            }
        }
    };
    (@type Size) => { u64 };
    (@type Factor) => { $crate::op::Factor };
    (@type Vector) => { $crate::op::Operand };
    (@type Given) => { Option<$crate::op::Operand> };
    (@type Flag) => { bool };
    (@type Choice $of:ty) => { $of };
    (@type Strided) => { $crate::op::Operand };
    (@type Optional) => { Option<$crate::op::Memory> };
    (@type $array:ident) => { $crate::op::Memory };
    (@list $p:ident $field:ident Size) => { $p.size(stringify!($field), |op| op.$field).called("a count of indices") };
    (@list $p:ident $field:ident Flag) => { $p.flag(stringify!($field), |op| op.$field) };
    (@list $p:ident $field:ident Choice) => { $p.size(stringify!($field), |op| op.$field as u64) };
    (@list $p:ident $field:ident Strided) => {
        $p.matrix(stringify!($field), $crate::op::Access::Read, $crate::op::Item::Word, |op| &op.$field)
    };
    (@list $p:ident $field:ident Optional) => {
        $p.optional(stringify!($field), |op| op.$field.as_ref()).called("an array of indices");
        $p.flag(concat!("has_", stringify!($field)), |op| op.$field.is_some())
    };
    (@list $p:ident $field:ident Factor) => { $p.factor(stringify!($field), |op| &op.$field) };
    (@list $p:ident $field:ident Vector) => { on_words!(@operand $p $field) };
    (@list $p:ident $field:ident Given) => { on_words!(@operand $p $field) };
    (@list $p:ident $field:ident Numbers) => { on_words!(@array $p $field Read Number) };
    (@list $p:ident $field:ident Results) => { on_words!(@array $p $field Write Number) };
    (@list $p:ident $field:ident Atomic) => { on_words!(@array $p $field Write AtomicWord) };
    (@list $p:ident $field:ident $access:ident) => { on_words!(@array $p $field $access Word) };
    (@array $p:ident $field:ident $access:ident $item:ident) => {
        $p.array(stringify!($field), $crate::op::Access::$access, $crate::op::Item::$item, |op| &op.$field)
            .called("an array of the set-up")
    };
    (@operand $p:ident $field:ident) => {
        $p.matrix(stringify!($field), $crate::op::Access::Read, $crate::op::Item::Number, |op| &op.$field)
            .called("a vector of the set-up")
    };
}
pub(super) use on_words;

pub(super) fn numeric_kernel(file: &'static str, ty: ElementType) -> Description {
    Description::new(file, ty).after(&["lib/field", "lib/rows"]).naming(crate::op::pattern::SOURCES)
}

/// As `on_words`, with the field `ty` added, and the op's own `kernel(ty)` and `launch`. A field may also be an array of
/// `Numbers` to read or `Results` to write, a strided `Vector`, a dense one that is perhaps `Given`, or a `Factor`.
macro_rules! on_numbers {
    ($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ident,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub(crate) struct $name {
            pub ty: $crate::base::element::ElementType,
            $($(#[$field_doc])* pub $field: on_words!(@type $kind),)+
        }

        impl super::Family for $name {
            type Form = $crate::base::element::ElementType;

            fn forms(input: Self::Form, _: &$crate::op::Capabilities) -> Vec<Self::Form> {
                super::if_compute_type(input)
            }

            fn describe(&ty: &Self::Form) -> $crate::op::Description {
                Self::kernel(ty)
            }

            fn parameters(_: &Self::Form, p: &mut $crate::op::Parameters<Self>) {
                $(on_words!(@list p $field $kind);)+
            }

            fn form(&self) -> Self::Form {
                self.ty
            }

            fn grid(&self) -> $crate::op::Grid {
                self.launch()
            }
        }
    };
}
pub(super) use on_numbers;
