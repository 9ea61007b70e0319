//! The launches of one call.

use std::sync::Arc;

use parking_lot::Mutex;

use super::context::{Enqueued, Function};
use super::vendor;
use crate::backend::gpu::slice::{Slice, Slices};
use crate::base::error::Result;

/// A launch with nothing left that could refuse it.
pub(super) enum Ready {
    Ours(Ours),
    Vendors(vendor::Call),
}

pub(super) struct Ours {
    pub function: Arc<Function>,
    pub slices: Slices,
    pub parameters: Vec<u64>,
    /// For a kernel whose workgroups share out a slice's work among themselves, the most that run at once.
    pub at_once: Option<u32>,
}

/// Those of one call. Running them writes each slice's grid into the parameters.
pub(super) type Launches = Mutex<Vec<Ready>>;

impl Ours {
    /// Points the parameters at one slice, and gives the grid to launch for it.
    pub fn aim(&mut self, slice: Slice) -> [u32; 2] {
        let all = slice.grid[0] * slice.grid[1];
        let (across, grid) = self.at_once.map_or((slice.grid[0], slice.grid), |most| (all, [all.min(most), 1]));
        self.parameters[..2].copy_from_slice(&[slice.first, across].map(u64::from));
        grid
    }
}

/// Launches a call's kernels, with the turn held, and counts their grids.
pub(super) fn launch(launches: &mut [Ready]) -> Result<u64> {
    let (mut progress, mut grids) = (Enqueued::Untouched, 0);
    for ready in launches {
        let ours = match ready {
            Ready::Ours(ours) => ours,
            Ready::Vendors(call) => {
                call.launch(progress)?;
                (progress, grids) = (Enqueued::Begun, grids + 1);
                continue;
            }
        };
        for slice in ours.slices.iter() {
            let grid = ours.aim(slice);
            // SAFETY: `Launch` lists the fields of the kernel's `Params`, `Buffer::view` keeps every operand
            // inside its buffer, and sparse indices come from a checked pattern. The pool frees nothing early.
            unsafe { ours.function.launch(progress, grid, &ours.parameters) }?;
            (progress, grids) = (Enqueued::Begun, grids + 1);
        }
    }
    Ok(grids)
}
