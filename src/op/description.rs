//! What a backend needs to know to compile one form of a kernel, in any language.

use super::GROUP;
use crate::base::element::ElementType;

/// A name that a kernel's source can use for a 32-bit value.
pub(crate) type Constant = (&'static str, u32);

/// `constants![NONE, ADD = Join::Add]`: constants under their own names, and other values under the names given.
macro_rules! constants {
    ($($name:ident $(= $value:expr)?),+ $(,)?) => { &[$((stringify!($name), constants!(@ $name $(, $value)?) as u32)),+] };
    (@ $name:ident) => { $name };
    (@ $name:ident, $value:expr) => { $value };
}
pub(super) use constants;

/// Something that a kernel is compiled for. A WGSL template has `tile.m` where HIP has the macro `TILE_M`.
#[derive(Clone, Debug)]
pub(crate) enum Setting {
    Flag(bool),
    Count(u64),
    /// If it is absent, HIP has no such macro.
    Type(Option<ElementType>),
    Word(&'static str),
    Group(Vec<(&'static str, Setting)>),
}

#[derive(Clone, Debug)]
pub(crate) struct Description {
    /// The kernel is `shaders/FILE.wgsl`, and its twin `hip_kernels/FILE.hip`. One that only HIP has is in a subfolder.
    pub file: &'static str,
    /// The variant, where one file has several.
    pub variant: Option<&'static str>,
    /// The files under `hip_kernels/` that go before the twin, since hipRTC cannot include any.
    pub parts: Vec<&'static str>,
    /// The type that it computes in, `Num` in its source.
    pub number: ElementType,
    pub settings: Vec<(&'static str, Setting)>,
    pub constants: Vec<Constant>,
    pub threads: u64,
    /// HIP is given this much at each launch, where WGSL declares its own.
    pub shared_bytes: u64,
    /// The workgroups that a compute unit should have registers for, where a compiler can be told.
    pub resident: u64,
}

impl Description {
    pub fn new(file: &'static str, number: ElementType) -> Self {
        let (parts, settings, constants) = Default::default();
        Self { file, variant: None, parts, number, settings, constants, threads: GROUP, shared_bytes: 0, resident: 1 }
    }

    pub fn after(mut self, parts: &[&'static str]) -> Self {
        self.parts.extend(parts);
        self
    }

    pub fn with(mut self, name: &'static str, setting: Setting) -> Self {
        self.settings.push((name, setting));
        self
    }

    pub fn naming(mut self, constants: &[Constant]) -> Self {
        self.constants.extend(constants);
        self
    }

    pub fn sharing(self, shared_bytes: u64) -> Self {
        Self { shared_bytes, ..self }
    }
}
