//! The variants for block formats on cooperative matrices. Their SPIR-V is always amended, so only Vulkan has them.

use super::matrix::widest;
use super::{fits, rated};
use crate::backend::wgpu::adapter::{Fragment, Profile};
use crate::base::element::ElementType::{Bf16, F16, F32, I8};
use crate::op::{CHUNK, GemmVariant, Pairs, Program, Setting, Tiling};
use crate::tuning::Class;

/// The columns of a share that leave through shared memory at a time.
const PATCH: u64 = 16;

/// A tiling, the steps of its depth that are staged at a time, and those that are loaded together.
#[derive(Clone, Copy)]
struct Design {
    tiling: Tiling,
    staged: u64,
    burst: u64,
}

/// The share's depth is left to the fragment.
const fn design(name: &'static str, tile: [u64; 3], [m, n]: [u64; 2], staged: u64, burst: u64) -> Design {
    Design { tiling: Tiling::matrix(name, tile, [m, n, 0], 1, 1), staged, burst }
}

impl Design {
    const fn sliced(self, slices: u64) -> Self {
        Self { tiling: self.tiling.sliced(slices), ..self }
    }
}

/// For fragments of 16 rows, and then for those of 8, which come with far fewer registers.
const HALVES: [&[Design]; 2] = [
    &[
        design("decoded-16x64", [16, 64, 256], [16, 16], 64, 256),
        design("decoded-64x64", [64, 64, 128], [32, 32], 64, 128),
        design("decoded-128x128", [128, 128, 128], [32, 64], 64, 128),
    ],
    &[design("decoded-32x64", [32, 64, 128], [16, 16], 64, 64)],
];
/// Decoding in registers is worth it only where few rows share each code.
const NIBBLES: [&[Design]; 2] = [
    &[design("nibbles-16x64", [16, 64, 256], [16, 32], 256, 256).sliced(4)],
    &[design("nibbles-16x64", [16, 64, 128], [16, 16], 128, 128).sliced(2)],
];
const INTEGERS: [&[Design]; 2] = [
    &[
        design("int8-16x64", [16, 64, 512], [16, 16], 128, 512),
        design("int8-64x64", [64, 64, 128], [32, 32], 128, 128),
        design("int8-128x128", [128, 128, 64], [64, 64], 64, 64),
    ],
    &[design("int8-64x64", [64, 64, 64], [32, 16], 64, 64)],
];

fn program(design: Design, pairs: Pairs, fragment: Fragment, profile: &Profile) -> Program {
    let (Design { mut tiling, mut staged, mut burst }, width) = (design, widest(profile));
    tiling.share.k = fragment.k;
    if profile.hardware.class == Class::Software {
        // It gains nothing from depth, and takes seconds to compile each piece and fragment.
        (tiling.tile.k, staged, burst) = (2 * CHUNK, tiling.slices * CHUNK, 2 * CHUNK);
    }
    let (tile, blocks, is_packed) = (tiling.tile, burst / CHUNK, pairs == Pairs::Nibbles);
    let line = staged * fragment.input.size() + 16;
    // A block has up to three floats in the tables. Packed codes lie two rows to a line, and keep their zero points.
    let (of_b, tables) = match pairs {
        Pairs::Nibbles => (tile.n / 2 * (staged + 16) + 2 * tile.n * blocks, 2 * tile.n * blocks),
        Pairs::Halves => (tile.n * line, 3 * (tile.m + tile.n) * blocks),
        _ => (tile.n * line, 0),
    };
    // The tables later hold the sums.
    let sums = if tiling.slices > 1 { tile.m * tile.n } else { tiling.shares() * fragment.m * PATCH };
    let finished = sums.max(tables);
    // Loads that start early need registers of their own, which costs a smaller tile a workgroup on each compute unit.
    let loads_early = is_packed || (pairs == Pairs::Halves && tile.m >= 128);
    let has = |&input: &_| profile.fragments.contains(&Fragment { input, ..fragment });
    Program {
        threads: tiling.threads(width),
        shared_bytes: tile.m * line + of_b + finished * F32.size(),
        settings: vec![
            ("fragment_m", Setting::Count(fragment.m)),
            ("fragment_n", Setting::Count(fragment.n)),
            ("width", Setting::Count(width)),
            ("may_be_narrower", Setting::Flag(*profile.subgroups.start() < width)),
            ("depth", Setting::Count(staged)),
            ("burst", Setting::Count(burst)),
            ("is_packed", Setting::Flag(is_packed)),
            ("loads_early", Setting::Flag(loads_early)),
            ("patch", Setting::Count(PATCH)),
        ],
        staged_raw: [F16, Bf16].into_iter().filter(|ty| pairs.are_halves() && has(ty)).collect(),
        staged_as: Some(fragment.input),
        ..Program::plain(tiling.of(pairs), F32)
    }
}

pub(super) fn variants(profile: &Profile) -> Vec<GemmVariant> {
    let of_kind = |(pairs, input, designs): (Pairs, _, [&'static [Design]; 2])| {
        let fragments = profile.fragments.iter().filter(|it| it.input == input && profile.spirv.is_some());
        let largest = fragments.max_by_key(|it| it.m * it.n * it.k);
        largest.into_iter().flat_map(move |&fragment| {
            let designs = designs[usize::from(fragment.m < 16)].iter();
            // A share takes its packed codes two fragments at a time.
            let designs = designs.filter(move |it| pairs != Pairs::Nibbles || it.tiling.share.n >= 2 * fragment.n);
            designs.map(move |&design| program(design, pairs, fragment, profile))
        })
    };
    let kinds = [(Pairs::Halves, F16, HALVES), (Pairs::Nibbles, F16, NIBBLES), (Pairs::Integers, I8, INTEGERS)];
    let programs = kinds.into_iter().flat_map(of_kind);
    programs.filter(|program| fits(program, profile)).map(|program| rated(program, F32, profile)).collect()
}
