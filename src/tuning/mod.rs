//! What is known or assumed about a device's speed. It decides which kernel runs, and never what is accepted.

// With the CPU alone there is no kernel to choose, and without `cli` nothing writes the file.
#![cfg_attr(not(all(feature = "cli", feature = "wgpu")), allow(dead_code, unused_imports))]

mod builtin;
mod format1;
mod hardware;
mod stored;
mod winners;

pub(crate) use builtin::{Rate, SpeedModel};
pub(crate) use hardware::{Class, Hardware, Vendor};
pub use stored::TuningFile;
pub(crate) use winners::{GemmKey, Winner, Winners};
