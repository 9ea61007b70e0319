//! The geometry of a GEMM variant, which the GPU backends describe alike.

use super::GROUP;
use super::pairs::{CHUNK, Pairs};
use crate::base::element::ElementType;
use crate::base::format::RUN;

/// What multiplies in a GEMM kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The obvious loop, which every device runs and which needs no self-test.
    Baseline,
    /// Scalar multiply-adds on a few rows of A, with B read straight into registers. Only for f32 sums.
    Stream,
    /// Scalar multiply-adds on a tile held in registers.
    Registers,
    /// Matrix instructions, which may truncate their sums of narrow types.
    MatrixCores,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub name: &'static str,
    pub engine: Engine,
    /// A workgroup's part of the product.
    pub tile: Extent,
    /// An invocation's part of the tile, or a wave's on matrix cores, and the depth of one instruction.
    pub share: Extent,
    /// The invocations or waves that have the same share, each for its own slice of a tile's depth. They add their sums
    /// at the end in a fixed order, so a small result fills the device with no second launch.
    pub slices: u64,
    /// Tiles held in shared memory at once.
    pub stages: u64,
    /// The workgroups that a compute unit should have registers for, where a compiler can be told.
    pub resident: u64,
    /// Present if it is for products that have an input in a block format. No other takes those.
    pub pairs: Option<Pairs>,
}

const fn extent([m, n, k]: [u64; 3]) -> Extent {
    Extent { m, n, k }
}

impl Tiling {
    /// The variants that need no matrix instruction and that both backends have.
    pub const COMMON: [Self; 14] = [
        Self::registers("direct", [1, 1, 8], [1, 1], 8).on(Engine::Baseline, 1, 0),
        Self::stream("stream", [4, 32], [4, 4], 2),
        Self::stream("stream-4x8", [4, 8], [4, 4], 2),
        Self::stream("stream-8x16", [8, 16], [8, 4], 2),
        Self::stream("stream-16x16", [16, 16], [8, 8], 1),
        Self::registers("registers-32x32", [32, 32, 16], [4, 4], 12),
        Self::registers("registers-64x64", [64, 64, 8], [8, 8], 6),
        Self::registers("registers-64x64x16", [64, 64, 16], [8, 8], 3).sliced(2),
        Self::registers("registers-128x128", [128, 128, 16], [8, 8], 2),
        Self::registers("coded-direct", [1, 1, RUN], [1, 1], 4).on(Engine::Baseline, 1, 0).of(Pairs::Any),
        Self::coded("coded-1x32", [1, 32], 1, RUN).of(Pairs::InRuns),
        Self::coded("coded-4x32", [4, 32], 4, RUN).of(Pairs::InRuns),
        Self::coded("coded-16x32", [16, 32], 4, RUN).of(Pairs::InRuns),
        Self::coded("chunks-1x32", [1, 32], 1, CHUNK).of(Pairs::InChunks),
    ];

    pub const fn registers(name: &'static str, tile: [u64; 3], [m, n]: [u64; 2], resident: u64) -> Self {
        let (tile, share) = (extent(tile), extent([m, n, 1]));
        Self { name, engine: Engine::Registers, tile, share, slices: 1, stages: 2, resident, pairs: None }
    }

    /// It has as many slices of four steps as fill a workgroup.
    const fn stream(name: &'static str, [m, n]: [u64; 2], share: [u64; 2], resident: u64) -> Self {
        let slices = GROUP / (m / share[0]) / (n / share[1]);
        Self::registers(name, [m, n, 4 * slices], share, resident).on(Engine::Stream, 4, 0).sliced(slices)
    }

    /// It has as many slices of `depth` steps as fill a workgroup, and four columns in a share.
    const fn coded(name: &'static str, [m, n]: [u64; 2], rows: u64, depth: u64) -> Self {
        let slices = GROUP / (m / rows) / (n / 4);
        Self::registers(name, [m, n, depth * slices], [rows, 4], 2).on(Engine::Stream, depth, 0).sliced(slices)
    }

    pub const fn matrix(name: &'static str, tile: [u64; 3], [m, n, k]: [u64; 3], stages: u64, resident: u64) -> Self {
        Self::registers(name, tile, [m, n], resident).on(Engine::MatrixCores, k, stages)
    }

    const fn on(self, engine: Engine, depth: u64, stages: u64) -> Self {
        Self { engine, share: Extent { k: depth, ..self.share }, stages, ..self }
    }

    pub const fn sliced(self, slices: u64) -> Self {
        Self { slices, ..self }
    }

    pub const fn of(self, pairs: Pairs) -> Self {
        Self { pairs: Some(pairs), ..self }
    }

    pub fn shares(&self) -> u64 {
        (self.tile.m / self.share.m) * (self.tile.n / self.share.n)
    }

    pub fn threads(&self, wave: u64) -> u64 {
        match self.engine {
            Engine::Baseline => GROUP,
            Engine::Stream | Engine::Registers => self.shares() * self.slices,
            Engine::MatrixCores => self.shares() * self.slices * wave,
        }
    }

    /// The lines of one staged input, and the elements from each to the next. The padding spreads what is read or
    /// written together over the banks of shared memory. Register tiles have a line for each step of k.
    pub fn staging(&self, side: u64, along_k: bool, size: u64) -> [u64; 2] {
        match self.engine {
            Engine::MatrixCores if along_k => [side, self.tile.k + 16 / size],
            Engine::MatrixCores => [self.tile.k, side + 16 / size],
            _ => [self.tile.k, side + 4],
        }
    }

    /// Bytes of inputs staged as `size`-byte elements, at the larger of the two ways round to stage each. A streaming
    /// kernel stages only its sums.
    pub fn staged_bytes(&self, size: u64) -> u64 {
        if self.engine == Engine::Stream {
            return if self.pairs.is_some() { 1 } else { 4 } * 4 * size * self.threads(1);
        }
        let input = |side| {
            let [across, along] =
                [false, true].map(|along_k| self.staging(side, along_k, size).iter().product::<u64>());
            across.max(along)
        };
        self.stages * (input(self.tile.m) + input(self.tile.n)) * size
    }

    /// Bytes of the epilogue's terms for each row and column of a tile.
    pub fn table_bytes(&self) -> u64 {
        (self.tile.m + self.tile.n) * 16
    }

    /// Whether a variant with no matrix instruction is built for this type. A register tile must leave room for its
    /// operands, and for the workgroups that should share a compute unit.
    pub fn takes(&self, input: ElementType) -> bool {
        let bytes = self.share.m * self.share.n * input.compute().size();
        match self.engine {
            _ if self.pairs.is_some() => input == ElementType::F32,
            Engine::Stream if self.name == "stream" => input.compute() == ElementType::F32,
            // Narrower types leave small products to matrix cores.
            _ if self.slices > 1 => input == ElementType::F32,
            Engine::Registers => bytes <= if self.shares() * self.resident < 2 * GROUP { 512 } else { 256 },
            _ => true,
        }
    }
}
