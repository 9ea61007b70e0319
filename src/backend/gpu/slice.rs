//! Cuts a launch into grids that each end well before a watchdog would step in.
//!
//! Workgroups of one launch never depend on each other's order, so this changes no bit of a result.

use crate::base::error::{Result, error};
use crate::op::blocks::stretches;
use crate::op::{Cost, Grid, Slicing};

/// What every device takes along each axis of a grid, and none exceeds along its second.
const PER_AXIS: u64 = 65535;

/// Some workgroups of a launch, numbered from `first`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    pub first: u32,
    pub grid: [u32; 2],
    /// Of the busiest unit.
    pub cost: Cost,
}

#[derive(Clone, Copy)]
pub(crate) struct Slices {
    groups: u64,
    step: u64,
    units: u64,
    each: Cost,
}

fn rows(groups: u64) -> u64 {
    groups.div_ceil(PER_AXIS).max(1)
}

impl Grid {
    pub fn slices(&self, Slicing { units, max_cost }: Slicing) -> Result<Slices> {
        let groups = self.groups;
        if rows(groups) > PER_AXIS {
            return Err(error!(Unsupported, "{groups} workgroups exceed the limit of {PER_AXIS} by {PER_AXIS}"));
        }
        let most = units.saturating_mul((max_cost / self.cost.worst.max(1)).max(1));
        // Only the last grid may have workgroups to spare, or they would do the next one's work a second time.
        let step = if most >= groups { groups.max(1) } else { most / rows(most) * rows(most) };
        Ok(Slices { groups, step, units, each: self.cost })
    }
}

impl Slices {
    pub fn iter(self) -> impl Iterator<Item = Slice> {
        stretches(0..self.groups, self.step).map(move |groups| {
            let len = groups.end - groups.start;
            let grid = [len.div_ceil(rows(len)), rows(len)].map(|side| side as u32);
            Slice { first: groups.start as u32, grid, cost: self.each.times(len.div_ceil(self.units)) }
        })
    }
}

#[test]
fn grids_cover_each_workgroup_once() {
    let whole = Grid { groups: 1_000_003, cost: Cost::of(3) };
    for max_cost in [0, 30, 28_087, 28_090, 56_173, 100_000, u64::MAX] {
        let mut next = 0;
        for Slice { first, grid, cost } in whole.slices(Slicing { units: 7, max_cost }).unwrap().iter() {
            assert!(first == next && grid.iter().all(|&side| side <= 65535) && cost.worst <= max_cost.max(3));
            next += grid[0] * grid[1];
        }
        assert!((1_000_003..1_000_020).contains(&next));
    }
}
