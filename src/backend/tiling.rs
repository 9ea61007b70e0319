//! The geometry of a GEMM variant, which the GPU backends describe alike.

use serde::Serialize;

use super::{Engine, GROUP, GemmVariant};
use crate::element::ElementType;

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Extent {
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub name: &'static str,
    pub engine: Engine,
    /// A workgroup's part of the product.
    pub tile: Extent,
    /// An invocation's part of the tile, or a wave's on matrix cores, and the depth of one instruction.
    pub share: Extent,
    /// Tiles held in shared memory at once.
    pub stages: u64,
    pub occupancy: u64,
    pub speed: f64,
}

const fn extent([m, n, k]: [u64; 3]) -> Extent {
    Extent { m, n, k }
}

impl Tiling {
    /// The speed is an estimate.
    pub const DIRECT: Self = Self::registers("direct", [1, 1, 8], [1, 1], 8, 0.08).on(Engine::Baseline, 1, 0);

    pub const fn registers(name: &'static str, tile: [u64; 3], [m, n]: [u64; 2], occupancy: u64, speed: f64) -> Self {
        Self {
            name,
            engine: Engine::Registers,
            tile: extent(tile),
            share: extent([m, n, 1]),
            stages: 2,
            occupancy,
            speed,
        }
    }

    pub const fn matrix(
        name: &'static str,
        tile: [u64; 3],
        [m, n, k]: [u64; 3],
        stages: u64,
        occupancy: u64,
        speed: f64,
    ) -> Self {
        Self::registers(name, tile, [m, n], occupancy, speed).on(Engine::MatrixCores, k, stages)
    }

    const fn on(self, engine: Engine, depth: u64, stages: u64) -> Self {
        Self { engine, share: Extent { k: depth, ..self.share }, stages, ..self }
    }

    pub fn shares(&self) -> u64 {
        (self.tile.m / self.share.m) * (self.tile.n / self.share.n)
    }

    pub fn threads(&self, wave: u64) -> u64 {
        match self.engine {
            Engine::Baseline => GROUP,
            Engine::Registers => self.shares(),
            Engine::MatrixCores => self.shares() * wave,
        }
    }

    /// Bytes of inputs staged as `size`-byte elements, with their padding, at the larger of the two
    /// ways round to stage each.
    pub fn staged_bytes(&self, size: u64) -> u64 {
        let Extent { m, n, k } = self.tile;
        let input = |side: u64| match self.engine {
            Engine::MatrixCores => side * k * size + 16 * side.max(k),
            _ => (side + 4) * k * size,
        };
        self.stages * (input(m) + input(n))
    }

    /// Whether a register tile of this type leaves room for its operands. Two large workgroups must share a compute unit.
    pub fn has_registers_for(&self, input: ElementType) -> bool {
        let bytes = self.share.m * self.share.n * input.compute().size();
        self.engine != Engine::Registers || bytes <= if self.shares() < GROUP { 512 } else { 256 }
    }

    pub fn variant(&self, input: ElementType) -> GemmVariant {
        let (tile, occupancy) = ([self.tile.m, self.tile.n, self.tile.k], self.occupancy);
        GemmVariant { name: self.name, engine: self.engine, input, tile, occupancy, speed: self.speed }
    }
}
