//! What routines ask of a backend: checked problems on untyped memory, the kernels that solve them, and what a
//! device offers.

// Each backend reads only some of what an op says about itself.
#![cfg_attr(not(all(feature = "hip", feature = "wgpu", feature = "cli")), allow(dead_code, unused_imports))]

#[cfg(test)]
pub(crate) mod audit;
pub(crate) mod blocks;
mod capabilities;
mod coded;
mod cost;
mod description;
mod epilogue;
mod family;
mod fast;
mod fetch;
mod form;
mod groups;
mod memory;
mod pairs;
mod parameters;
mod pattern;
mod tiling;
mod variant;

pub(crate) use capabilities::*;
pub(crate) use coded::*;
pub(crate) use cost::*;
pub(crate) use description::*;
pub(crate) use epilogue::*;
pub(crate) use family::*;
pub(crate) use fast::*;
pub(crate) use fetch::*;
pub(crate) use form::*;
pub(crate) use groups::*;
pub(crate) use memory::*;
pub(crate) use pairs::*;
pub(crate) use parameters::*;
pub(crate) use pattern::*;
pub(crate) use tiling::*;
pub(crate) use variant::*;

/// Invocations in a workgroup of every kernel but the tiled products: the most that WebGPU guarantees.
pub(crate) const GROUP: u64 = 256;

/// The most trips that routines ask of a loop in one invocation, which keeps each workgroup short. Mesa's llvmpipe
/// silently leaves every loop once they have made 65535 together, and `tools::mocked::loops` holds each op to that.
pub(crate) const MAX_TRIPS: u64 = 16384;
