//! How a product is cut into tasks. The cuts decide the order of its additions, so they never depend on the threads.

use super::kernels::THIN;
use crate::backend::cpu::effort::of_product;
use crate::backend::cpu::threads::GRAIN;
use crate::backend::cpu::tiles::Tiles;

/// The most bytes in a panel, so that two stay in the second cache.
const PANEL: u64 = 512 << 10;

/// The bytes of a thin product's row of A, or of all its sums, which stay in the first cache while B streams past.
const RESIDENT: u64 = 16 << 10;

/// The side of a tile that is not thin.
const SIDE: u64 = 256;

/// With fewer tiles than this, k is cut too. A thin product's tiles are cheap to keep, so it gets twice as many tasks.
const TASKS: u64 = 16;

pub(super) struct Plan {
    pub tiles: Tiles,
    /// Whether the sums are those of the transposed product, which is the thin one.
    pub is_turned: bool,
    /// The steps of k in a panel.
    pub depth: u64,
    /// The steps of k in a task, in whole panels. The tasks' sums are added in order.
    pub stretch: u64,
    /// Of one tile.
    pub effort: u64,
}

impl Plan {
    /// For sums of `size` bytes, and an A and a B that lie along k or not.
    pub fn new(sizes @ [_, m, n]: [u64; 3], k: u64, size: u64, along_k: [bool; 2]) -> Self {
        let is_turned = n <= THIN && n < m;
        let (few, streams_along_k) = if is_turned { (n, along_k[0]) } else { (m, along_k[1]) };
        let (tiles, depth, tasks) = if few <= THIN {
            let (many, depth) = if streams_along_k {
                let depth = k.clamp(1, RESIDENT / size);
                ((PANEL / size / depth).min(RESIDENT / size / THIN), depth)
            } else {
                let many = (RESIDENT / size / few.next_power_of_two()).min(m.max(n));
                (many, (PANEL / size / many).min(RESIDENT / size))
            };
            (Tiles::new(sizes, if is_turned { [many, few] } else { [few, many] }), depth, 2 * TASKS)
        } else {
            let large = Tiles::new(sizes, [SIDE; 2]);
            (if large.count() >= TASKS { large } else { Tiles::new(sizes, [SIDE / 2; 2]) }, PANEL / size / SIDE, TASKS)
        };
        let effort = of_product([tiles.sides[0], tiles.sides[1], k]);
        let parts = (tasks / tiles.count().max(1)).min(effort / (4 * GRAIN)).max(1);
        Self { tiles, is_turned, depth, stretch: k.div_ceil(parts).max(1).next_multiple_of(depth), effort }
    }
}
