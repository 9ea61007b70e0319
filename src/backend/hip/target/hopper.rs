//! The variants that Hopper's copy engine feeds. hip_kernels/hopper/stages.hip lays out their shared memory.

use super::{factor_bytes, rated};
use crate::base::element::ElementType::{self, Bf16, E4M3, E5M2, F16, F32, I8};
use crate::base::summation::Summation;
use crate::op::{GemmVariant, Pairs, Program, Setting, Tiling};
use crate::tuning::SpeedModel;

const WAVE: u64 = 32;

/// The main loops. Each is a file in hip_kernels/hopper/.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loop {
    Halves,
    Decoded,
    Short,
    Rows,
    Nibbles,
}

impl Loop {
    fn parts(self) -> &'static [&'static str] {
        macro_rules! around {
            ($instruction:literal, $($main_loop:literal),+) => {
                &[
                    "matrix/staged",
                    "matrix/nvidia",
                    $instruction,
                    "hopper/bulk",
                    "hopper/stages",
                    $($main_loop,)+
                    "hopper/fetch",
                    "coded/factors",
                    "hopper/output",
                    "matrix/finish",
                ]
            };
        }
        match self {
            Self::Halves => around!("matrix/wgmma", "hopper/halves"),
            Self::Decoded => around!("matrix/wgmma", "hopper/promotion", "hopper/decoded"),
            Self::Short => around!("matrix/wgmma", "hopper/promotion", "hopper/short"),
            Self::Rows => around!("matrix/mma_sync", "hopper/rows"),
            Self::Nibbles => around!("matrix/mma_sync", "coded/nvidia", "coded/decode", "hopper/nibbles"),
        }
    }

    fn program(self, tiling: Tiling, input: ElementType) -> Program {
        let (tile, is_wgmma, decodes) =
            (tiling.tile, !matches!(self, Self::Rows | Self::Nibbles), self == Self::Decoded);
        let staged_raw = match tiling.pairs {
            Some(Pairs::Integers) => vec![I8],
            Some(Pairs::Nibbles) => vec![F16, Bf16],
            None if !input.is_fp8() => vec![input],
            _ => vec![E4M3, E5M2],
        };
        let stored = staged_raw[0];
        // As many rows of A take the room that B does.
        let of_b = match self {
            Self::Nibbles => tile.n / 4,
            Self::Decoded => 3 * tile.n,
            _ => tile.n,
        };
        let stage = (tile.m + of_b) * tile.k * stored.size();
        // Those of each row, and of up to two blocks of columns.
        let scales = if tiling.pairs == Some(Pairs::Fp8Blocks) { tile.m + 2 } else { 0 };
        let beside_stage = 3 * 8 + scales * F32.size();
        let finished = tiling.shares() * tiling.slices * 16 * (tiling.share.n.min(32) + 8) * input.compute().size();
        let decoders = if decodes { 3 * WAVE } else { 0 };
        let mut settings = vec![("bulk", Setting::Flag(true)), ("decoders", Setting::Count(decoders))];
        settings.push(("scales", Setting::Count(scales)));
        // The widest sums need the registers of the waves that fetch, and those change hands only between groups of four.
        let hands_over = tile.m * tile.n > 128 * 128 || decodes;
        let helpers = if hands_over { 4 * WAVE } else { WAVE };
        settings.extend([("hands_over", Setting::Flag(hands_over)), ("helpers", Setting::Count(helpers))]);
        settings.extend(is_wgmma.then_some(("wgmma", Setting::Flag(true))));
        settings.extend((self == Self::Nibbles).then_some(("swaps_operands", Setting::Flag(true))));
        Program {
            tiling,
            parts: self.parts(),
            settings,
            threads: tiling.threads(WAVE) + helpers,
            shared_bytes: tiling.stages * (stage + beside_stage)
                + finished
                + tiling.table_bytes()
                + factor_bytes(&tiling),
            shared_for: None,
            is_bulk: true,
            tabulates: true,
            staged_raw,
            staged_as: (self == Self::Halves).then_some(stored),
        }
    }
}

/// A main loop with its tile, and the variant that it is a faster case of, if there is one.
type Design = (Loop, Tiling, Option<&'static str>);

// A longer ring for `bulk-16x128` was slower on an H100. The others' are as long as shared memory allows.
const HALVES: &[Design] = &[
    (Loop::Rows, Tiling::matrix("bulk-16x128", [16, 128, 64], [16, 32, 16], 4, 2), Some("matrix-16x128")),
    (Loop::Halves, Tiling::matrix("bulk-64x64", [64, 64, 64], [16, 64, 16], 12, 1), None),
    (Loop::Halves, Tiling::matrix("bulk-128x64", [128, 64, 64], [16, 64, 16], 8, 1), None),
    (Loop::Halves, Tiling::matrix("bulk-128x128", [128, 128, 64], [16, 128, 16], 6, 1), None),
    (Loop::Halves, Tiling::matrix("bulk-128x256", [128, 256, 64], [16, 256, 16], 4, 1), Some("wgmma-128x256")),
];
const FP8: &[Design] = &[
    (Loop::Rows, Tiling::matrix("bulk-16x128", [16, 128, 128], [16, 32, 16], 4, 2), Some("matrix-16x128x256")),
    (Loop::Decoded, Tiling::matrix("bulk-256x128", [256, 128, 64], [32, 128, 16], 5, 1), Some("matrix-128x256x128")),
    (Loop::Short, Tiling::matrix("bulk-short", [128, 256, 128], [16, 256, 32], 4, 1), Some("bulk-256x128")),
];
const CODED: &[Design] = &[
    (Loop::Halves, Tiling::matrix("bulk-int8", [128, 256, 128], [16, 256, 32], 4, 1).of(Pairs::Integers), None),
    (
        Loop::Nibbles,
        Tiling::matrix("bulk-nibbles", [16, 64, 256], [16, 32, 16], 4, 2).sliced(2).of(Pairs::Nibbles),
        None,
    ),
    (Loop::Decoded, Tiling::matrix("bulk-blocks", [128, 128, 64], [16, 128, 16], 6, 1).of(Pairs::Fp8Blocks), None),
    (
        Loop::Short,
        Tiling::matrix("bulk-blocks-short", [128, 256, 128], [16, 256, 32], 4, 1).of(Pairs::Fp8Blocks),
        Some("bulk-blocks"),
    ),
];

pub(super) fn variants(input: ElementType, model: &SpeedModel) -> Vec<GemmVariant> {
    let designs = match input {
        F16 | Bf16 => HALVES,
        E4M3 | E5M2 => FP8,
        F32 => CODED,
        _ => &[],
    };
    let variant = |&(it, tiling, fallback): &Design| {
        let summation = if it == Loop::Short { Summation::Short } else { Summation::Full };
        GemmVariant { fallback, summation, ..rated(it.program(tiling, input), input, model) }
    };
    designs.iter().map(variant).collect()
}

#[test]
fn they_take_only_regular_inputs_and_short_sums_only_when_allowed() {
    use crate::op::GemmProblem;
    use crate::tuning::{Class, GemmKey};
    let target =
        super::Target { platform: super::Platform::Nvidia, name: "sm_90".into(), wave: 32, shared_bytes: 227 << 10 };
    let all = target.variants(&target.model("", Class::Discrete));
    let bulk = Vec::from_iter(all.iter().filter(|variant| variant.bulk().is_some()));
    assert_eq!(bulk.len(), 20);
    for variant in bulk {
        let [a, b] = variant.pairs().map_or([variant.input.into(); 2], |pairs| pairs.samples()[0]);
        let key = GemmKey { a, b, ..GemmKey::usual(variant.input, [512; 3]) };
        let usual = GemmProblem::usual(key);
        let short = GemmProblem { summation: Summation::Short, ..usual };
        assert_eq!(variant.admits(&usual).is_ok(), !variant.name.ends_with("-short"));
        assert!(variant.admits(&short).is_ok() && variant.admits(&GemmProblem { is_regular: false, ..short }).is_err());
        assert!(target.fits(variant.bulk().unwrap()));
        let is_offered = |name| all.iter().any(|other| other.name == name && other.input == variant.input);
        assert!(variant.fallback.is_none_or(is_offered));
    }
}
