//! The variants on cooperative matrices.

use super::{fits, rated};
use crate::backend::wgpu::adapter::{Fragment, Profile};
use crate::base::element::ElementType;
use crate::op::{GemmVariant, Kernel, Program, Setting, Tiling};

const TILINGS: &[Tiling] = &[
    Tiling::matrix("matrix8-64x64", [64, 64, 16], [32, 32, 8], 1, 4),
    Tiling::matrix("matrix16-16x128", [16, 128, 128], [16, 16, 16], 1, 1),
    Tiling::matrix("matrix16-64x64", [64, 64, 64], [32, 32, 16], 1, 4),
    Tiling::matrix("matrix16-128x128", [128, 128, 64], [64, 64, 16], 1, 2),
];

/// The kernel for a tiling, if it and the device have what the type needs.
fn program(tiling: Tiling, input: ElementType, profile: &Profile) -> Option<Program> {
    let (tile, side, staged) = (tiling.tile, tiling.share.k, ElementType::F16);
    let has_fragment = profile.fragments.contains(&Fragment { input: staged, m: side, n: side, k: side });
    let width = (profile.subgroups.start() == profile.subgroups.end()).then_some(*profile.subgroups.start());
    let threads = tiling.threads(width.filter(|_| has_fragment)?);
    // The flattest tile has no room for the table, and little to store.
    let tabulates = tiling.share.m > side;
    let finished = tiling.shares() * side * side * input.compute().size();
    let shared_bytes = tiling.staged_bytes(staged.size()) + finished + if tabulates { tiling.table_bytes() } else { 0 };
    // Every invocation must have a piece of eight elements to stage. FP8 is decoded to f16 on the way.
    (threads * 8 <= tile.m.min(tile.n) * tile.k && (input == staged || input.is_fp8())).then(|| Program {
        threads,
        shared_bytes,
        tabulates,
        settings: vec![("fragment_m", Setting::Count(side)), ("fragment_n", Setting::Count(side))],
        staged_as: Some(staged),
        ..Program::plain(tiling, input)
    })
}

pub(super) fn variants(input: ElementType, profile: &Profile) -> Vec<GemmVariant> {
    let programs = TILINGS.iter().filter_map(|&tiling| program(tiling, input, profile));
    programs.filter(|program| fits(program, profile)).map(|program| rated(program, input, profile)).collect()
}

/// The matrices that a kernel multiplies, if it has any. Its WGSL may declare placeholders for them.
pub(in crate::backend::wgpu) fn fragment_of(kernel: &Kernel) -> Option<Fragment> {
    let Kernel::Product(form) = kernel else { return None };
    let program = form.variant.program.as_ref()?;
    let side = |wanted| match program.settings.iter().find(|(name, _)| *name == wanted)? {
        &(_, Setting::Count(len)) => Some(len),
        _ => None,
    };
    let (m, n) = (side("fragment_m")?, side("fragment_n")?);
    Some(Fragment { input: program.staged_as?, m, n, k: program.tiling.share.k })
}
