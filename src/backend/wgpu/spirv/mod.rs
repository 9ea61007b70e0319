//! What neither WGSL nor wgpu can ask of a Vulkan driver.
//!
//! A kernel that needs any of it is translated here as wgpu would translate it, amended, and passed through.

#[cfg(not(target_family = "wasm"))]
mod elements;
#[cfg(not(target_family = "wasm"))]
mod matrices;
#[cfg(not(target_family = "wasm"))]
pub(super) mod subnormals;
#[cfg(test)]
mod tests;
#[cfg(not(target_family = "wasm"))]
mod translate;
#[cfg(not(target_family = "wasm"))]
mod words;

use super::adapter::{Fragment, Profile};
use super::tiles;
use crate::base::error::{Result, error};
use crate::op::{Kernel, Pairs};
use crate::tuning::Vendor;

type Refusal = Box<dyn std::error::Error>;

/// All that sets a kernel's SPIR-V apart from its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Amendments {
    keeps_subnormals: bool,
    /// The matrices that the source has placeholders for.
    fragment: Option<Fragment>,
    /// Whether the source writes a difference of two matrices for the product of their elements.
    scales_matrices: bool,
    /// Whether the source has placeholders for the way to a matrix's elements.
    opens_matrices: bool,
    /// NVIDIA's compiler makes eight copies of a matrix kernel's main loop, and a first call waits for that.
    rolls_loops: bool,
}

impl Amendments {
    pub fn of(kernel: &Kernel, profile: &Profile) -> Self {
        let fragment = tiles::fragment_of(kernel);
        let pairs = if let Kernel::Product(form) = kernel { form.variant.pairs() } else { None };
        Self {
            keeps_subnormals: profile.preserving,
            fragment: fragment.filter(|it| !it.is_plain()),
            scales_matrices: pairs.is_some_and(Pairs::are_halves),
            opens_matrices: pairs == Some(Pairs::Nibbles),
            rolls_loops: fragment.is_some() && profile.spirv.is_some() && profile.hardware.vendor == Vendor::Nvidia,
        }
    }

    /// The amended SPIR-V, or `None` if the source says it all.
    pub fn module(self, source: &str, profile: &Profile) -> Result<Option<Vec<u32>>> {
        let words = (self != Self::default()).then(|| self.apply(source, profile)).transpose();
        words.map_err(|cause| error!(Unsupported, "a kernel does not translate to SPIR-V: {cause}"))
    }

    #[cfg(target_family = "wasm")]
    fn apply(self, _: &str, _: &Profile) -> Result<Vec<u32>, Refusal> {
        Err("a browser takes none".into())
    }

    #[cfg(not(target_family = "wasm"))]
    fn apply(self, source: &str, profile: &Profile) -> Result<Vec<u32>, Refusal> {
        use spirv::{LoopControl, Op};

        use crate::ElementType;
        let (parsed, info) = translate::parse(source, profile)?;
        let words = translate::write(&parsed, &info, profile)?;
        let mut module = words::Module::decode(&words).ok_or("it has an unknown instruction")?;
        matrices::complete_memory_model(&mut module);
        if let Some(fragment) = self.fragment {
            matrices::reshape(&mut module, fragment)?;
            if fragment.input == ElementType::Bf16 {
                matrices::check_carrier(&parsed, &info)?;
                matrices::encode_as_bf16(&mut module)?;
            }
            if fragment.input == ElementType::I8 {
                matrices::encode_as_integers(&mut module)?;
            }
        }
        if self.scales_matrices {
            matrices::multiply_for_subtract(&mut module);
        }
        if self.rolls_loops {
            let loops = module.instructions.iter_mut().filter(|it| it.op == Op::LoopMerge);
            loops.for_each(|it| it.operands[2] = LoopControl::DONT_UNROLL.bits());
        }
        if self.opens_matrices {
            elements::open(&mut module)?;
        }
        if self.keeps_subnormals {
            subnormals::amend(&mut module)?;
        }
        Ok(module.encode())
    }
}
