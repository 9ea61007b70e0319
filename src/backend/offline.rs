//! What a target offers and what is compiled for it, found with no device.

use crate::base::error::{Result, error};
use crate::op::{Capabilities, Kernel};

type Render = Box<dyn Fn(&Kernel) -> Result<String>>;

pub(crate) struct Offline {
    pub capabilities: Capabilities,
    /// A kernel's whole source, with all that it is compiled for written in.
    pub source: Render,
}

impl Offline {
    /// For `wgsl`, or for a HIP target.
    pub fn new(target: &str) -> Result<Self> {
        #[cfg(feature = "wgpu")]
        if target == "wgsl" {
            let (capabilities, source) = super::wgpu::offline::kernels();
            return Ok(Self { capabilities, source: Box::new(source) });
        }
        #[cfg(feature = "hip")]
        if let Some((capabilities, source)) = super::hip::offline::kernels(target) {
            return Ok(Self { capabilities, source: Box::new(source) });
        }
        let known = cfg!(feature = "wgpu").then(|| "wgsl".to_owned()).into_iter();
        #[cfg(feature = "hip")]
        let known = known.chain(super::hip::offline::targets());
        let known = Some(Vec::from_iter(known).join(", ")).filter(|known| !known.is_empty());
        Err(error!(
            InvalidArgument,
            "`{target}` is not a target; this build has {}",
            known.as_deref().unwrap_or("no GPU backend")
        ))
    }
}
