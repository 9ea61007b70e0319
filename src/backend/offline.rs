//! What a target offers and what is compiled for it, found with no device.

use crate::base::error::Result;
use crate::op::{Capabilities, Kernel};

type Render = Box<dyn Fn(&Kernel) -> Result<String>>;

pub(crate) struct Offline {
    pub capabilities: Capabilities,
    /// A kernel's whole source, with all that it is compiled for written in.
    pub source: Render,
}
