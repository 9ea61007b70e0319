//! The programs for block formats on either vendor's matrix instructions.

use super::{Target, finished_bytes};
use crate::base::element::ElementType::{self, F32, I8};
use crate::base::format::{BlockFormat, RUN};
use crate::op::{CHUNK, Fetch, Program, Tiling};

/// Of one input's tile as it is stored, and of its blocks' scales and zero points, as hip_kernels/coded/stager.hip lays
/// them out.
fn input_bytes(fetch: Fetch, side: u64, depth: u64) -> u64 {
    let lines = side * (depth + 4 * RUN) * fetch.bits() / 8;
    let tables = fetch.code.map_or(0, |code| (1 + u64::from(code.is_integer())) * depth.div_ceil(fetch.span));
    (lines + tables * (side + 2) * F32.size()).next_multiple_of(16)
}

fn shared_for(tiling: &Tiling, [a, b]: [Fetch; 2]) -> u64 {
    let tile = tiling.tile;
    (tiling.stages * (input_bytes(a, tile.m, tile.k) + input_bytes(b, tile.n, tile.k))).max(finished_bytes(tiling, F32))
}

impl Target {
    /// A kernel that stages its inputs as they are stored, and multiplies them as `staged_as` or one of `staged_raw`.
    /// It has as many of its stages as the card has room for.
    pub(super) fn coded(
        &self,
        parts: &'static [&'static str],
        tiling: Tiling,
        staged_raw: &[ElementType],
        staged_as: ElementType,
    ) -> Option<Program> {
        let widest = Fetch::dense(ElementType::F16, true, true);
        let codes = Fetch::codes(BlockFormat::Q8_0, CHUNK);
        let program = |tiling: Tiling| {
            let most = shared_for(&tiling, [widest, codes]).max(shared_for(&tiling, [codes, widest]));
            let program = self.program(parts, tiling, F32, staged_as, most);
            Program { shared_for: Some(shared_for), staged_raw: staged_raw.into(), ..program }
        };
        self.longest(tiling, 1, program)
    }

    /// A ring whose instruction takes int8.
    pub(super) fn integers(&self, parts: &'static [&'static str], tiling: Tiling) -> Option<Program> {
        self.ring(parts, tiling, F32, I8)
    }
}
