//! The variants on cooperative matrices.

use super::{fits, rated};
use crate::backend::wgpu::adapter::{Fragment, Profile};
use crate::base::element::ElementType;
use crate::op::{GemmVariant, Kernel, Program, Setting, Tiling};
use crate::tuning::{Class, Vendor};

/// The elements that an invocation stages at a time.
const PIECE: u64 = 8;

/// A tiling at its greatest depth, and how many tiles of each input are loaded together.
#[derive(Clone, Copy)]
struct Design {
    tiling: Tiling,
    burst: u64,
}

const fn design(name: &'static str, tile: [u64; 3], share: [u64; 3], slices: u64, burst: u64) -> Design {
    Design { tiling: Tiling::matrix(name, tile, share, 1, 1).sliced(slices), burst }
}

/// For each number of rows and columns in a fragment. Its depth is the share's.
const DESIGNS: &[([u64; 2], &[Design])] = &[
    // NVIDIA's and AMD's. An H200's compute unit holds two workgroups only if each has at most 24 KiB, which is worth
    // more to a large tile than depth is.
    (
        [16, 16],
        &[
            design("matrix16-16x16", [16, 16, 256], [16, 16, 16], 8, 3),
            design("matrix16-16x64", [16, 64, 64], [16, 32, 16], 2, 4),
            design("matrix16-16x128", [16, 128, 128], [16, 32, 16], 2, 2),
            design("matrix16-32x64", [32, 64, 128], [32, 32, 16], 4, 2),
            design("matrix16-64x64", [64, 64, 64], [32, 32, 16], 1, 2),
            design("matrix16-64x64-sliced", [64, 64, 128], [32, 32, 16], 2, 1),
            design("matrix16-128x64", [128, 64, 32], [32, 32, 16], 1, 2),
            design("matrix16-128x128", [128, 128, 32], [64, 64, 16], 1, 2),
        ],
    ),
    // Apple's and lavapipe's, and then those of Intel's Arc A-series, where 512 sums fill half a subgroup's registers.
    (
        [8, 8],
        &[
            design("matrix8-8x32", [8, 32, 128], [8, 16, 8], 4, 2),
            design("matrix8-64x64", [64, 64, 16], [32, 32, 8], 1, 2),
            design("matrix8-128x64", [128, 64, 32], [32, 32, 8], 1, 1),
            design("matrix8x8x16-8x32", [8, 32, 128], [8, 16, 16], 4, 1),
            design("matrix8x8x16-64x64", [64, 64, 32], [32, 16, 16], 1, 1),
        ],
    ),
    // Intel's since Xe2, whose registers are twice as wide.
    (
        [8, 16],
        &[
            design("matrix8x16x16-8x32", [8, 32, 128], [8, 16, 16], 4, 1),
            design("matrix8x16x16-64x64", [64, 64, 32], [32, 16, 16], 1, 1),
            design("matrix8x16x16-128x128", [128, 128, 32], [32, 32, 16], 1, 1),
        ],
    ),
];

/// The types that hold every value of an input exactly, the faster first.
fn staged_types(input: ElementType) -> &'static [ElementType] {
    match input {
        ElementType::Bf16 => &[ElementType::Bf16, ElementType::F32],
        _ if input == ElementType::F16 || input.is_fp8() => &[ElementType::F16],
        _ => &[],
    }
}

/// The widest subgroup that a pipeline will get. A kernel is sized for that one, and is right on any narrower.
pub(super) fn widest(profile: &Profile) -> u64 {
    let most = *profile.subgroups.end();
    // Metal reports one range for the GPUs of every maker.
    if profile.hardware.vendor == Vendor::Apple { most.min(32) } else { most }
}

/// The kernel whose sums leave in patches of `patch` columns, if its invocations can be dealt out evenly.
fn program(design: Design, fragment: Fragment, patch: u64, input: ElementType, profile: &Profile) -> Option<Program> {
    let (Design { tiling, burst }, width) = (design, widest(profile));
    let (tile, share, threads) = (tiling.tile, tiling.share, tiling.threads(width));
    let (team, patch_len) = (threads / tiling.shares(), fragment.m * patch);
    let spans_a_line = threads * PIECE >= tile.m.max(tile.n).max(tile.k);
    // A member of a team stores at most four runs of four, all from the same columns.
    let is_patch = (fragment.n..=share.n).contains(&patch) && patch <= 4 * team && patch_len <= 16 * team;
    let finished = tiling.shares() * tiling.slices * patch_len * input.compute().size();
    // Of real GPUs, only Metal's have these fragments, and naga's MSL takes matrices only from arrays of scalars.
    let is_metal = [fragment.m, fragment.n, fragment.k] == [8; 3] && profile.hardware.class != Class::Software;
    // Intel's are shared out among the invocations of a subgroup.
    let has_spare_registers = share.m * share.n <= 32 * width && profile.hardware.vendor != Vendor::Intel;
    (spans_a_line && is_patch).then(|| Program {
        threads,
        shared_bytes: tiling.staged_bytes(fragment.input.size()) + finished,
        tabulates: true,
        settings: vec![
            ("fragment_m", Setting::Count(fragment.m)),
            ("fragment_n", Setting::Count(fragment.n)),
            ("width", Setting::Count(width)),
            ("may_be_narrower", Setting::Flag(*profile.subgroups.start() < width)),
            ("lanes", Setting::Count(if is_metal { 1 } else { 4 })),
            ("burst", Setting::Count(burst)),
            ("patch", Setting::Count(patch)),
            ("loads_early", Setting::Flag(has_spare_registers)),
        ],
        staged_as: Some(fragment.input),
        ..Program::plain(tiling, input)
    })
}

/// The deepest form of a design that the device has room for, with the widest patch that is then left.
fn fitted(design: Design, [m, n]: [u64; 2], input: ElementType, profile: &Profile) -> Option<Program> {
    let Tiling { tile, share, slices, .. } = design.tiling;
    let fragments = staged_types(input).iter().map(|&input| Fragment { input, m, n, k: share.k });
    let fragment = fragments.into_iter().find(|fragment| profile.fragments.contains(fragment))?;
    // A software driver gains nothing from depth, and takes seconds to compile each piece and fragment.
    let is_software = profile.hardware.class == Class::Software;
    if is_software && tile.m * tile.n > 64 * 64 {
        return None;
    }
    let deepest = if is_software { slices * share.k } else { tile.k };
    let depths = std::iter::successors(Some(deepest), |depth| Some(depth / 2));
    depths.take_while(|&depth| depth >= slices * share.k).find_map(|depth| {
        let mut design = design;
        design.tiling.tile.k = depth;
        let mut programs = [16, 8].into_iter().filter_map(|patch| program(design, fragment, patch, input, profile));
        programs.find(|program| fits(program, profile))
    })
}

pub(super) fn variants(input: ElementType, profile: &Profile) -> Vec<GemmVariant> {
    let designs = DESIGNS.iter().flat_map(|&(sides, designs)| designs.iter().map(move |&design| (design, sides)));
    let programs = designs.filter_map(|(design, sides)| fitted(design, sides, input, profile));
    programs.map(|program| rated(program, input, profile)).collect()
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
    Some(Fragment { input: program.staged([form.a.ty, form.b.ty])[0], m, n, k: program.tiling.share.k })
}
