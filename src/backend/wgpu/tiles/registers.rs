//! The variants that multiply with plain instructions.

use super::{fits, rated};
use crate::backend::wgpu::adapter::{DOUBLES, Profile};
use crate::base::element::ElementType;
use crate::op::{Engine, Extent, GemmVariant, Program, Setting, Tiling};
use crate::tuning::Vendor;

/// Only for f64, whose 64 sums leave no registers for a second workgroup.
const DOUBLES_ONLY: Tiling = Tiling::registers("registers-128x128x8", [128, 128, 8], [8, 8], 1);

/// Routines count on a trip of the main loop taking this many steps of k.
const LEAST_DEPTH: u64 = 8;

/// The same register tile at half the depth, which takes half the shared memory.
fn shallower(tiling: &Tiling) -> Option<Tiling> {
    let (tile, threads) = (Extent { k: tiling.tile.k / 2, ..tiling.tile }, tiling.threads(1));
    // Every invocation stages at least four elements of each input, and passes two rows of its sums through the stages.
    let is_busy = 4 * threads <= tile.k * tile.m.min(tile.n);
    let halved = Tiling { tile, ..*tiling };
    let has_room = 2 * tiling.share.n * threads <= halved.staged_bytes(1);
    let is_plain = tiling.engine == Engine::Registers && tiling.slices == 1;
    (is_plain && tile.k >= LEAST_DEPTH && is_busy && has_room).then_some(halved)
}

/// A program within the 128 registers that Apple's GPUs give an invocation, if it can be. Mesa's compiler for the M1
/// needs about 90 of them for the epilogue, and about 60 for a main loop that fetches ahead.
fn within_128_registers(mut program: Program, input: ElementType) -> Option<Program> {
    let Tiling { engine, tile, share, slices, .. } = program.tiling;
    let registers = share.m * share.n * input.compute().size() / 4;
    // It has two or three times as many registers of loads in flight, and decoding unaligned FP8 takes more still.
    if engine == Engine::Stream {
        return (registers <= 16 && !input.is_fp8()).then_some(program);
    }
    if engine != Engine::Registers || registers <= 32 {
        return Some(program);
    }
    // Then only the other half stay in registers when the epilogue starts.
    let stages_hold_half = tile.m * tile.n <= 2 * program.tiling.staged_bytes(1);
    program.settings.push(("fetches_late", Setting::Flag(true)));
    // Adding up slices takes a few more.
    (registers <= 64 && stages_hold_half && slices == 1).then_some(program)
}

/// Each tile is as deep as the device has room for. It keeps its name, since a device has it at only one depth.
pub(super) fn variants(input: ElementType, profile: &Profile) -> Vec<GemmVariant> {
    if input.real() != ElementType::F32 && !profile.features.contains(DOUBLES) {
        return Vec::new();
    }
    let deepest = |tiling| {
        let depths = std::iter::successors(Some(tiling), shallower);
        depths.map(|tiling| Program::plain(tiling, input)).find(|program| fits(program, profile))
    };
    let tilings = Tiling::COMMON.into_iter().chain((input == ElementType::F64).then_some(DOUBLES_ONLY));
    let programs = tilings.filter(|tiling| tiling.takes(input)).filter_map(deepest);
    let is_apple = profile.hardware.vendor == Vendor::Apple;
    let programs = programs.filter_map(|it| if is_apple { within_128_registers(it, input) } else { Some(it) });
    programs.map(|program| rated(program, input, profile)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::wgpu::offline;
    use crate::base::element::ElementType::{C32, C64, F32, F64};

    /// The register tile with the most elements.
    fn largest(input: ElementType, vendor: Vendor, shared_kib: u32) -> Option<[u64; 3]> {
        let mut profile = offline::profile(32);
        profile.hardware.vendor = vendor;
        profile.limits.max_compute_workgroup_storage_size = shared_kib << 10;
        let tiled = variants(input, &profile).into_iter().filter(|variant| variant.engine == Engine::Registers);
        tiled.max_by_key(GemmVariant::elements).map(|variant| variant.tile)
    }

    /// Metal, DX12 and AMD's Windows driver give that much.
    #[test]
    fn every_type_keeps_a_large_tile_in_32_kib() {
        for &input in ElementType::ALL {
            let side = match input.compute() {
                F32 => 128,
                F64 | C32 => 64,
                _ => 32,
            };
            let [m, n, _] = largest(input, Vendor::Amd, 32).unwrap_or_else(|| panic!("{input} has no register tile"));
            assert!(m.min(n) >= side, "{input} has at most {m} by {n}");
        }
    }

    #[test]
    fn apple_keeps_the_tiles_that_it_takes() {
        for &input in ElementType::ALL.iter().filter(|input| input.real() != F64) {
            let [m, n, _] = largest(input, Vendor::Apple, 32).unwrap();
            assert_eq!(m.min(n), if input == C32 { 32 } else { 64 }, "{input}");
        }
    }

    /// No other vendor gets that main loop, so no run of the suite reaches it.
    #[test]
    #[cfg(feature = "cli")]
    #[ignore = "needs a wgpu adapter"]
    fn the_tiles_that_apple_gets_give_right_results() {
        use crate::backend::wgpu::{Wgpu, describe, open};
        use crate::tools::suite::{Level, cases};

        let adapter = pollster::block_on(open::instance().request_adapter(&Default::default())).unwrap();
        let mut profile = Profile { fragments: Vec::new(), ..Profile::of(&adapter) };
        profile.hardware.vendor = Vendor::Apple;
        let info = describe::describe(crate::Selector::Wgpu, &adapter.get_info(), &profile);
        let context = pollster::block_on(open::connect(adapter, profile.clone())).unwrap();
        let device = crate::Device::new(Box::new(Wgpu::new(context, info, profile).unwrap()));
        for name in ["gemm/f32/variants", "gemm/e4m3/variants"] {
            let case = cases(Level::Full).into_iter().find(|case| case.id() == name).expect(name);
            pollster::block_on(case.run(&device, 0)).unwrap_or_else(|fault| panic!("{name}: {fault}"));
        }
    }

    #[test]
    fn a_tile_loses_depth_only_where_it_must() {
        assert_eq!([48, 32].map(|kib| largest(F32, Vendor::Nvidia, kib)), [Some([128, 128, 16]), Some([128, 128, 8])]);
        assert_eq!([48, 32].map(|kib| largest(C64, Vendor::Nvidia, kib)), [Some([32, 32, 16]), Some([32, 32, 8])]);
    }
}
