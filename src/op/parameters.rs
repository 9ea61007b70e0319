//! A kernel's parameters. One list gives both the declarations in each kernel language and a launch's values, so the
//! two cannot disagree.

use std::ops::Range;

use super::memory::{Factor, Memory, Operand, VECTOR};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A struct of 32-bit words that the host writes and a kernel reads.
#[derive(Debug)]
pub(crate) struct Record {
    pub name: &'static str,
    /// Each with its number of words.
    pub fields: &'static [(&'static str, usize)],
}

/// Defines a struct of 32-bit words, and its `RECORD`.
macro_rules! record {
    ($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: $ty,)+
        }

        impl $name {
            const RECORD: &$crate::op::parameters::Record = &$crate::op::parameters::Record {
                name: stringify!($name),
                fields: &[$((stringify!($field), size_of::<$ty>() / size_of::<u32>())),+],
            };
        }
    };
}
pub(super) use record;

/// What a kernel sees each element of some memory as.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item {
    /// The bits of the kernel's number type: `Words` in both languages.
    Number,
    /// The same, where each real or imaginary part is loaded and stored as an atomic.
    AtomicNumber,
    Word,
    AtomicWord,
    /// Four words.
    Vector,
    Record(&'static Record),
    /// The shader says, by `alias Item_NAME`. This is for an operand whose loads are part of the kernel's design.
    Own,
}

/// Memory that has a binding of its own in WGSL.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub item: Item,
    pub access: Access,
}

pub(crate) enum Value<'a> {
    /// A strided operand. An absent one is never touched, and neither is one without a usage.
    Matrix {
        operand: Option<&'a Operand>,
        usage: Option<Usage>,
        is_transposed: bool,
    },
    /// A lesser input, of a type known at run time. These may share bindings.
    Side(Option<&'a Operand>),
    /// A host value, and a `Side` that takes its place if present.
    Factor(&'a Factor),
    /// Items that are indexed from the start of the range. An absent one is never touched.
    Array {
        memory: Option<(&'a Memory, Range<u64>)>,
        usage: Usage,
    },
    Pattern([u8; VECTOR as usize]),
    /// A count, a flag or an enum's number.
    Size(u64),
    Exponent(i32),
}

pub(crate) struct Parameter<'a> {
    /// In the kernel's source.
    pub name: &'static str,
    /// In an error message.
    pub label: &'static str,
    pub value: Value<'a>,
}

impl Parameter<'_> {
    /// The fields of a kernel's `Params`, each with its length. Neighbours of one name are one array.
    pub fn fields(list: &[Self]) -> impl Iterator<Item = (&Self, usize)> {
        list.chunk_by(|a, b| a.name == b.name).map(|run| (&run[0], run.len()))
    }

    pub fn called(&mut self, label: &'static str) {
        self.label = label;
    }

    /// Hands a matrix over with its rows and columns exchanged.
    pub fn transposed(&mut self) {
        if let Value::Matrix { is_transposed, .. } = &mut self.value {
            *is_transposed = true;
        }
    }

    /// Takes an operand's binding away, in a form of the kernel that never touches it.
    pub fn bound_if(&mut self, is_used: bool) {
        if let Value::Matrix { usage, .. } = &mut self.value {
            *usage = usage.filter(|_| is_used);
        }
    }

    pub fn usage(&self) -> Option<Usage> {
        match self.value {
            Value::Matrix { usage, .. } => usage,
            Value::Array { usage, .. } => Some(usage),
            _ => None,
        }
    }
}

/// Lists parameters, each with the way to its value in a `T`. Without an op, they get empty values.
pub(crate) struct Parameters<'l, 'a, T> {
    pub(super) op: Option<&'a T>,
    pub(super) list: &'l mut Vec<Parameter<'a>>,
}

impl<'a, T> Parameters<'_, 'a, T> {
    fn push(&mut self, name: &'static str, value: Value<'a>) -> &mut Parameter<'a> {
        self.list.push_mut(Parameter { name, label: name, value })
    }

    /// Goes on with the parameters of a part that several ops have.
    pub fn of<U>(&mut self, part: impl FnOnce(&'a T) -> &'a U) -> Parameters<'_, 'a, U> {
        Parameters { op: self.op.map(part), list: self.list }
    }

    pub fn matrix<O: Into<Option<&'a Operand>>>(
        &mut self,
        name: &'static str,
        access: Access,
        item: Item,
        get: impl FnOnce(&'a T) -> O,
    ) -> &mut Parameter<'a> {
        let operand = self.op.and_then(|op| get(op).into());
        self.push(name, Value::Matrix { operand, usage: Some(Usage { item, access }), is_transposed: false })
    }

    pub fn side<O: Into<Option<&'a Operand>>>(&mut self, name: &'static str, get: impl FnOnce(&'a T) -> O) {
        self.push(name, Value::Side(self.op.and_then(|op| get(op).into())));
    }

    pub fn factor(&mut self, name: &'static str, get: impl FnOnce(&'a T) -> &'a Factor) {
        self.push(name, Value::Factor(self.op.map_or(&Factor::ZERO, get)));
    }

    pub fn array(
        &mut self,
        name: &'static str,
        access: Access,
        item: Item,
        get: impl FnOnce(&'a T) -> &'a Memory,
    ) -> &mut Parameter<'a> {
        let whole = |memory: &'a Memory| (memory, 0..memory.bytes());
        self.array_within(name, access, item, |op| whole(get(op)))
    }

    /// As `array`, for some of a memory's bytes.
    pub fn array_within(
        &mut self,
        name: &'static str,
        access: Access,
        item: Item,
        get: impl FnOnce(&'a T) -> (&'a Memory, Range<u64>),
    ) -> &mut Parameter<'a> {
        self.push(name, Value::Array { memory: self.op.map(get), usage: Usage { item, access } })
    }

    /// Words to read, which the kernel does not touch if they are absent.
    pub fn optional(
        &mut self,
        name: &'static str,
        get: impl FnOnce(&'a T) -> Option<&'a Memory>,
    ) -> &mut Parameter<'a> {
        let memory = self.op.and_then(get).map(|memory| (memory, 0..memory.bytes()));
        self.push(name, Value::Array { memory, usage: Usage { item: Item::Word, access: Access::Read } })
    }

    pub fn pattern(&mut self, name: &'static str, get: impl FnOnce(&'a T) -> [u8; VECTOR as usize]) {
        self.push(name, Value::Pattern(self.op.map(get).unwrap_or_default()));
    }

    pub fn size(&mut self, name: &'static str, get: impl FnOnce(&'a T) -> u64) -> &mut Parameter<'a> {
        self.push(name, Value::Size(self.op.map_or(0, get)))
    }

    pub fn flag(&mut self, name: &'static str, get: impl FnOnce(&'a T) -> bool) {
        self.size(name, |op| get(op).into());
    }

    pub fn exponent(&mut self, name: &'static str, get: impl FnOnce(&'a T) -> i32) {
        self.push(name, Value::Exponent(self.op.map_or(0, get)));
    }
}
