//! The naga layer: every kernel validates, and translates to each target that has its features.

use std::collections::HashSet;

use naga::AddressSpace;
use naga::back::{msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::adapter::Profile;
use super::commands::SLOT;
use super::declare::GUARANTEED_BINDINGS;
use super::offline::profile;
use super::{hlsl, source};
use crate::base::element::ElementType;
use crate::op::{Engine, GemmKernel, Kernel, SolveKernel};

fn precision(compute: ElementType) -> Capabilities {
    let double = Capabilities::FLOAT64 | Capabilities::SHADER_INT64 | Capabilities::SHADER_INT64_ATOMIC_MIN_MAX;
    if compute.real() == ElementType::F64 { double } else { Capabilities::empty() }
}

/// What a kernel declares.
struct Declared {
    shared_bytes: u64,
    bindings: usize,
}

fn translate(kernel: &Kernel, profile: &Profile, extras: Capabilities) -> Declared {
    let text = source::render(kernel, profile).unwrap();
    let module =
        naga::front::wgsl::parse_str(&text).unwrap_or_else(|e| panic!("{kernel:?}: {}", e.emit_to_string(&text)));
    let info = Validator::new(ValidationFlags::all(), extras)
        .subgroup_stages(naga::valid::ShaderStages::COMPUTE)
        .subgroup_operations(naga::valid::SubgroupOperationSet::all())
        .validate(&module)
        .unwrap_or_else(|e| panic!("{kernel:?}: {}", e.emit_to_string(&text)));

    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    spv::write_vec(&module, &info, &options, None).unwrap_or_else(|e| panic!("{kernel:?} to SPIR-V: {e}"));
    // DX12 has no cooperative matrices, and Metal's subgroups have no fixed width to offer them at.
    // wgpu offers f64 on neither.
    if !extras.intersects(Capabilities::COOPERATIVE_MATRIX | Capabilities::FLOAT64) {
        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        let (_, entries) = msl::write_string(&module, &info, &options, &Default::default())
            .unwrap_or_else(|e| panic!("{kernel:?} to MSL: {e}"));
        assert!(entries.entry_point_names.iter().all(Result::is_ok), "{kernel:?} to MSL");
        hlsl::translate(kernel, &module, &info, extras);
    }
    let sizes = |space: fn(AddressSpace) -> bool| {
        let globals = module.global_variables.iter().filter(move |(_, global)| space(global.space));
        globals.map(|(_, global)| u64::from(module.types[global.ty].inner.size(module.to_ctx())))
    };
    let parameters: u64 = sizes(|space| space == AddressSpace::Uniform).sum();
    assert!((1..=SLOT as u64).contains(&parameters), "{kernel:?} has {parameters} bytes of parameters");
    Declared {
        shared_bytes: sizes(|space| space == AddressSpace::WorkGroup).sum(),
        bindings: sizes(|space| matches!(space, AddressSpace::Storage { .. })).count(),
    }
}

/// Every form of every family but the products, once each.
fn others(profile: &Profile) -> HashSet<Kernel> {
    let device = profile.capabilities();
    let all = ElementType::ALL.iter().flat_map(|&ty| Kernel::all(ty, &device));
    all.filter(|kernel| !matches!(kernel, Kernel::Product(_))).collect()
}

fn waits(kernel: &Kernel) -> bool {
    matches!(kernel, Kernel::Solve((SolveKernel::Waiting, _)))
}

#[test]
fn baselines_need_no_feature_and_fit_the_default_limits() {
    let (profile, limits) = (profile(32), wgpu::Limits::defaults());
    assert_eq!(limits.max_storage_buffers_per_shader_stage as usize, GUARANTEED_BINDINGS);
    for kernel in others(&profile).iter().filter(|kernel| !waits(kernel)) {
        let declared = translate(kernel, &profile, precision(kernel.describe().number));
        assert!(declared.shared_bytes <= limits.max_compute_workgroup_storage_size.into(), "{kernel:?}");
        assert!(declared.bindings <= GUARANTEED_BINDINGS, "{kernel:?} has {} bindings", declared.bindings);
    }
}

#[test]
fn the_waiting_solve_needs_only_subgroups_atomics_of_its_precision_and_one_more_binding() {
    let waiting = Vec::from_iter(others(&profile(32)).into_iter().filter(waits));
    assert_eq!(waiting.len(), 4);
    for kernel in waiting {
        let ty = kernel.describe().number;
        let atomics = if ty.real() == ElementType::F64 {
            Capabilities::SHADER_INT64_ATOMIC_ALL_OPS
        } else {
            Capabilities::empty()
        };
        let declared = translate(&kernel, &profile(32), Capabilities::SUBGROUP | precision(ty) | atomics);
        assert_eq!(declared.bindings, GUARANTEED_BINDINGS + 1);
    }
}

#[test]
fn every_product_translates_and_declares_the_shared_memory_it_is_admitted_for() {
    for mut profile in [8, 32].map(profile) {
        profile.limits.max_compute_workgroup_storage_size = u32::MAX;
        for variant in profile.capabilities().gemm {
            let extras = match variant.engine {
                Engine::MatrixCores => {
                    Capabilities::COOPERATIVE_MATRIX | Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP
                }
                _ if profile.subgroups == (8..=8) => continue,
                _ => precision(variant.input),
            };
            let forms = GemmKernel::samples(&variant).into_iter().map(Kernel::Product);
            let declared = Vec::from_iter(forms.map(|kernel| translate(&kernel, &profile, extras)));
            let (most, place) = (declared.iter().map(|it| it.shared_bytes).max(), (variant.name, variant.input));
            assert_eq!(most, variant.program.as_ref().map(|program| program.shared_bytes), "{place:?}");
            assert!(declared.iter().all(|it| it.bindings <= GUARANTEED_BINDINGS), "{place:?}");
        }
    }
}
