//! Which variant each laptop's GPU gets by default. With `--nocapture` the tests print the whole names.

mod reports;

use super::adapter::{Profile, Report};
use super::describe::describe;
use crate::base::element::ElementType::{self, Bf16, C64, E4M3, F16, F32, F64};
use crate::base::selector::Selector;
use crate::gemm;
use crate::op::{Capabilities, GemmProblem};
use crate::tuning::GemmKey;
use reports::{ARC_A, BATTLEMAGE, IRIS_XE, LUNAR_LAKE, RDNA2, RDNA3, RDNA4, m1, m3};

const TYPES: [ElementType; 6] = [F32, F16, Bf16, E4M3, F64, C64];

/// The m, n and k of a large product, and of a skinny one.
const SIZES: [[u64; 3]; 2] = [[4096, 4096, 4096], [16, 4096, 4096]];

/// The variant for aligned A times transposed B, or `-` if the type is refused.
fn chosen(device: &Capabilities, ty: ElementType, [m, n, k]: [u64; 3]) -> &'static str {
    let key = GemmKey::usual(ty, [m, n, k]);
    gemm::estimates(device, &GemmProblem::usual(key)).first().map_or("-", |&(_, (index, _))| device.gemm[index].name)
}

/// `families` has the large product's variant for each of `TYPES`, as its name without the tile. A skinny product gets
/// the same family, except that `stream` may stand in for `registers`. `native` are the narrow types that are not widened.
#[track_caller]
fn gets(reports: &[Report], families: &str, native: &[ElementType]) {
    for report in reports {
        let profile = Profile::full(report);
        let (device, info) = (profile.capabilities(), describe(Selector::Wgpu, &report.info, &profile));
        let shared_kib = report.limits.max_compute_workgroup_storage_size >> 10;
        let place = format!("{} on {} with {shared_kib} KiB", info.name, report.info.backend);
        let [large, skinny] = SIZES.map(|sizes| TYPES.map(|ty| chosen(&device, ty, sizes)));
        println!("{place}\n    large:  {}\n    skinny: {}", large.join(" "), skinny.join(" "));
        let family = |name: &'static str| name.split('-').find(|part| !part.is_empty()).unwrap_or(name);
        assert_eq!(large.map(family).join(" "), families, "{place}, large");
        assert_eq!(skinny.map(family).join(" ").replace("stream", "registers"), families, "{place}, skinny");
        assert_eq!(Vec::from_iter(info.native_types.into_iter().filter(|ty| ty.is_narrow())), native, "{place}");
    }
}

const ONLY_REGISTERS: &str = "registers registers registers registers - -";

#[test]
fn apple() {
    // bf16 is widened for the matrices of f32.
    gets(&[m1(), m3()], "registers matrix8 matrix8 matrix8 - -", &[F16]);
}

#[test]
fn intel_without_matrix_cores() {
    let reports = [IRIS_XE.on_mesa_for_intel(48), IRIS_XE.on_older_mesa_for_intel(), IRIS_XE.on_intels_vulkan()];
    gets(&reports, ONLY_REGISTERS, &[]);
}

#[test]
fn intel_arc_a_series() {
    gets(&[ARC_A.on_mesa_for_intel(64)], "registers matrix8x8x16 matrix8x8x16 matrix8x8x16 - -", &[F16, Bf16]);
    gets(&[ARC_A.on_intels_vulkan()], "registers matrix8x8x16 registers matrix8x8x16 - -", &[F16]);
}

#[test]
fn intel_xe2() {
    let reports = [LUNAR_LAKE, BATTLEMAGE].map(|chip| chip.on_mesa_for_intel(128));
    gets(&reports, "registers matrix8x16x16 matrix8x16x16 matrix8x16x16 registers registers", &[F16, Bf16]);
    let reports = [LUNAR_LAKE, BATTLEMAGE].map(|chip| chip.on_intels_vulkan());
    gets(&reports, "registers matrix8x16x16 registers matrix8x16x16 registers registers", &[F16]);
}

#[test]
fn amd_without_matrix_cores() {
    let reports = [RDNA2.on_radv(), RDNA2.on_amds_vulkan()];
    gets(&reports, "registers registers registers registers registers registers", &[]);
}

#[test]
fn amd_with_matrix_cores() {
    gets(&[RDNA3.on_radv()], "registers matrix16 registers matrix16 registers registers", &[F16]);
    let reports = [RDNA4.on_radv(), RDNA3.on_amds_vulkan(), RDNA4.on_amds_vulkan()];
    gets(&reports, "registers matrix16 matrix16 matrix16 registers registers", &[F16, Bf16]);
}

#[test]
fn dx12() {
    for chip in [IRIS_XE, ARC_A, LUNAR_LAKE, BATTLEMAGE, RDNA2, RDNA3, RDNA4] {
        gets(&[chip.on_dx12_with_fxc(), chip.on_dx12_with_dxc()], ONLY_REGISTERS, &[]);
    }
}

#[test]
fn subnormals_are_not_promised_where_bf16_has_matrices() {
    let keeps = |report: Report| describe(Selector::Wgpu, &report.info, &Profile::full(&report)).keeps_subnormals;
    assert_eq!(
        [RDNA3.on_radv(), RDNA4.on_radv(), RDNA3.on_dx12_with_dxc(), m3()].map(keeps),
        [true, false, false, false]
    );
}

#[test]
fn a_device_that_takes_no_spirv_has_only_the_matrices_of_wgsl() {
    for (report, plain) in [(RDNA4.on_radv(), 1), (LUNAR_LAKE.on_mesa_for_intel(128), 0)] {
        let mut full = Profile::full(&report);
        let adopted =
            Profile::with(&report, full.features - wgpu::Features::PASSTHROUGH_SHADERS, report.limits.clone());
        assert_eq!((full.fragments.len(), adopted.fragments.len()), (3, plain));
        full.forgo_spirv();
        assert_eq!((full.fragments, full.preserving), (adopted.fragments, adopted.preserving));
    }
}
