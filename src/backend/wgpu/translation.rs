//! The naga layer: every kernel validates, and translates to each target that has its features.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use naga::back::{msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Expression, Module};

use super::adapter::{Fragment, Profile};
use super::commands::SLOT;
use super::declare::GUARANTEED_BINDINGS;
use super::offline::profile;
use super::spirv::Amendments;
use super::{hlsl, source};
use crate::base::element::ElementType;
use crate::op::{Engine, GemmKernel, GemmVariant, Kernel};
use crate::tuning::Vendor;

const MATRICES: Capabilities =
    Capabilities::COOPERATIVE_MATRIX.union(Capabilities::SHADER_FLOAT16).union(Capabilities::SUBGROUP);

fn precision(compute: ElementType) -> Capabilities {
    let double = Capabilities::FLOAT64 | Capabilities::SHADER_INT64 | Capabilities::SHADER_INT64_ATOMIC_MIN_MAX;
    if compute.real() == ElementType::F64 { double } else { Capabilities::empty() }
}

/// What a kernel declares.
struct Declared {
    shared_bytes: u64,
    bindings: usize,
}

fn validated(kernel: &Kernel, profile: &Profile, extras: Capabilities) -> (Module, ModuleInfo) {
    let text = source::render(kernel, profile).unwrap();
    let module =
        naga::front::wgsl::parse_str(&text).unwrap_or_else(|e| panic!("{kernel:?}: {}", e.emit_to_string(&text)));
    let info = Validator::new(ValidationFlags::all(), extras)
        .subgroup_stages(naga::valid::ShaderStages::COMPUTE)
        .subgroup_operations(naga::valid::SubgroupOperationSet::all())
        .validate(&module)
        .unwrap_or_else(|e| panic!("{kernel:?}: {}", e.emit_to_string(&text)));
    (module, info)
}

fn msl_of(kernel: &Kernel, module: &Module, info: &ModuleInfo) -> String {
    let options = msl::Options { lang_version: (2, 3), ..Default::default() };
    let (text, entries) = msl::write_string(module, info, &options, &Default::default())
        .unwrap_or_else(|e| panic!("{kernel:?} to MSL: {e}"));
    assert!(entries.entry_point_names.iter().all(Result::is_ok), "{kernel:?} to MSL");
    text
}

fn translate(kernel: &Kernel, profile: &Profile, extras: Capabilities) -> Declared {
    let (module, info) = validated(kernel, profile, extras);
    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    spv::write_vec(&module, &info, &options, None).unwrap_or_else(|e| panic!("{kernel:?} to SPIR-V: {e}"));
    let sizes = |space: fn(AddressSpace) -> bool| {
        let globals = module.global_variables.iter().filter(move |(_, global)| space(global.space));
        globals.map(|(_, global)| u64::from(module.types[global.ty].inner.size(module.to_ctx())))
    };
    let parameters: u64 = sizes(|space| space == AddressSpace::Uniform).sum();
    assert!((1..=SLOT as u64).contains(&parameters), "{kernel:?} has {parameters} bytes of parameters");
    let shared_bytes = sizes(|space| space == AddressSpace::WorkGroup).sum();
    // DX12 has no cooperative matrices, and Metal's have a form of their own. wgpu offers f64 on neither.
    if !extras.intersects(Capabilities::COOPERATIVE_MATRIX | Capabilities::FLOAT64) {
        msl_of(kernel, &module, &info);
        hlsl::translate(kernel, &module, &info, extras, shared_bytes);
    }
    Declared { shared_bytes, bindings: sizes(|space| matches!(space, AddressSpace::Storage { .. })).count() }
}

/// Every form of every family but the products, once each.
fn others(profile: &Profile) -> HashSet<Kernel> {
    let device = profile.capabilities();
    let all = ElementType::ALL.iter().flat_map(|&ty| Kernel::all(ty, &device));
    all.filter(|kernel| !matches!(kernel, Kernel::Product(_))).collect()
}

fn waits(kernel: &Kernel) -> bool {
    matches!(kernel, Kernel::Solve((kernel, _)) if kernel.waits())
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
fn solves_that_wait_need_only_subgroups_atomics_of_their_precision_and_one_more_binding() {
    let waiting = Vec::from_iter(others(&profile(32)).into_iter().filter(waits));
    assert_eq!(waiting.len(), 8);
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

/// Checks the first `count` forms of a variant. Five have every way round to stage its inputs.
fn check_product(variant: &Arc<GemmVariant>, profile: &Profile, count: usize) {
    let extras = if variant.engine == Engine::MatrixCores { MATRICES } else { precision(variant.input) };
    let forms = GemmKernel::samples(variant).into_iter().take(count).map(Kernel::Product);
    let declared = Vec::from_iter(forms.map(|kernel| translate(&kernel, profile, extras)));
    let (most, place) = (declared.iter().map(|it| it.shared_bytes).max(), (variant.name, variant.input));
    assert_eq!(most, variant.program.as_ref().map(|program| program.shared_bytes), "{place:?}");
    assert!(declared.iter().all(|it| it.bindings <= GUARANTEED_BINDINGS), "{place:?}");
}

#[test]
fn every_product_translates_and_declares_the_shared_memory_it_is_admitted_for() {
    let mut profile = profile(32);
    profile.limits.max_compute_workgroup_storage_size = u32::MAX;
    for variant in profile.capabilities().gemm {
        let is_like_f16 =
            variant.engine == Engine::MatrixCores && variant.input != ElementType::F16 && variant.pairs().is_none();
        check_product(&variant, &profile, if is_like_f16 { 5 } else { usize::MAX });
    }
}

/// The test above has each tile at its full depth.
#[test]
fn the_tiles_that_are_cut_down_for_dx12_translate() {
    let (roomy, mut profile) = (profile(32).capabilities(), profile(32));
    (profile.features, profile.fragments) = (wgpu::Features::empty(), Vec::new());
    profile.limits.max_compute_workgroup_storage_size = hlsl::SHARED_BYTES;
    let mut variants = profile.capabilities().gemm;
    variants.retain(|it| roomy.variant(it.name, it.input).is_none_or(|full| full.tile != it.tile));
    assert!(!variants.is_empty());
    variants.iter().for_each(|variant| check_product(variant, &profile, 3));
}

/// Only a browser can say whether it accepts them. If `WAVELIN_TEST_WGSL` names a folder, each text is left there.
#[test]
fn a_browsers_kernels_need_no_extension_but_subgroups() {
    let folder = std::env::var_os("WAVELIN_TEST_WGSL").map(std::path::PathBuf::from);
    let mut kernels = HashSet::new();
    for shared_kib in [16, 32] {
        let features = wgpu::Features::SUBGROUP;
        let mut profile = Profile { features, fragments: Vec::new(), spirv: None, in_browser: true, ..profile(32) };
        profile.limits.max_compute_workgroup_storage_size = shared_kib << 10;
        let products = profile.capabilities().gemm.into_iter().flat_map(|it| GemmKernel::samples(&it));
        let all = products.map(Kernel::Product).chain(others(&profile));
        for kernel in all.filter(|kernel| kernel.describe().number.real() != ElementType::F64) {
            let source = source::render(&kernel, &profile).unwrap();
            let enabled = Vec::from_iter(source.lines().filter_map(|line| line.strip_prefix("enable ")));
            assert_eq!(enabled, Vec::from_iter(waits(&kernel).then_some("subgroups;")), "{kernel:?}");
            let name = format!("{}-{}.wgsl", kernel.describe().file, kernels.len());
            if let Some(folder) = &folder
                && kernels.insert(source.clone())
            {
                std::fs::write(folder.join(name), source).unwrap();
            }
        }
    }
}

/// A GPU with 32 KiB of shared memory, and its matrix variants.
fn laptop(
    vendor: Vendor,
    subgroups: RangeInclusive<u64>,
    inputs: [ElementType; 2],
    [m, n, k]: [u64; 3],
) -> (Profile, Vec<Arc<GemmVariant>>) {
    let fragments = inputs.map(|input| Fragment { input, m, n, k }).into();
    let mut profile = Profile { subgroups, fragments, ..profile(32) };
    profile.hardware.vendor = vendor;
    profile.spirv = profile.spirv.filter(|_| vendor != Vendor::Apple);
    profile.limits.max_compute_workgroup_storage_size = 32 << 10;
    let mut variants = profile.capabilities().gemm;
    variants.retain(|variant| variant.engine == Engine::MatrixCores);
    for &input in ElementType::ALL.iter().filter(|ty| ty.is_narrow()) {
        let tiles = Vec::from_iter(variants.iter().filter(|it| it.input == input).map(|it| it.tile));
        assert!(tiles.iter().any(|&[m, ..]| m <= 16) && tiles.iter().any(|&[m, n, _]| m.min(n) >= 64), "{input}");
    }
    (profile, variants)
}

#[test]
fn amds_and_intels_matrix_kernels_fit_32_kib_and_can_be_amended() {
    use ElementType::{Bf16, E4M3, F16};

    let gpus =
        [(Vendor::Amd, 32..=64, [16; 3]), (Vendor::Intel, 8..=32, [8, 8, 16]), (Vendor::Intel, 16..=32, [8, 16, 16])];
    for (vendor, subgroups, sides) in gpus {
        let (profile, variants) = laptop(vendor, subgroups, [F16, Bf16], sides);
        let coded = Vec::from_iter(variants.iter().filter(|it| it.pairs().is_some()));
        assert!(!coded.is_empty(), "{vendor:?}");
        for kernel in coded.into_iter().flat_map(|it| GemmKernel::samples(it).into_iter().take(3)).map(Kernel::Product)
        {
            let text = source::render(&kernel, &profile).unwrap();
            assert!(Amendments::of(&kernel, &profile).module(&text, &profile).unwrap().is_some(), "{kernel:?}");
        }
        for variant in variants.iter().filter(|it| matches!(it.input, Bf16 | E4M3)) {
            check_product(variant, &profile, 5);
            // That form has both kinds of load, and stores one element at a time.
            let kernel = Kernel::Product(GemmKernel::samples(variant).remove(5));
            let (text, amendments) = (source::render(&kernel, &profile).unwrap(), Amendments::of(&kernel, &profile));
            let is_plain = variant.input != Bf16 && sides == [16; 3];
            assert_eq!(amendments.module(&text, &profile).unwrap().is_none(), is_plain, "{kernel:?}");
        }
    }
}

#[test]
fn apples_matrix_kernels_fit_32_kib_and_translate_to_msl() {
    let (profile, variants) = laptop(Vendor::Apple, 4..=64, [ElementType::F16, ElementType::F32], [8; 3]);
    for variant in variants {
        check_product(&variant, &profile, 5);
        for kernel in GemmKernel::samples(&variant).into_iter().take(5).map(Kernel::Product) {
            let (module, info) = validated(&kernel, &profile, MATRICES);
            assert!(msl_of(&kernel, &module, &info).contains("simdgroup_multiply_accumulate"), "{kernel:?}");
            // The writer passes on a pointer to vectors without complaint, and Metal has no overload for it.
            let (main, types) = (&module.entry_points[0].function, info.get_entry_point(0));
            let is_pointer_to_matrices = |it: &Expression| match *it {
                Expression::Access { base, .. } => matches!(main.expressions[base], Expression::GlobalVariable(global)
                    if matches!(module.global_variables[global].name.as_deref(), Some("staged" | "finished"))),
                _ => false,
            };
            let pointers = Vec::from_iter(main.expressions.iter().filter(|(_, it)| is_pointer_to_matrices(it)));
            let is_to_scalar = |pointer: naga::Handle<Expression>| {
                let target = types[pointer].ty.inner_with(&module.types).pointer_base_type().unwrap();
                matches!(target.inner_with(&module.types), naga::TypeInner::Scalar(_))
            };
            assert!(pointers.len() >= 3 && pointers.iter().all(|it| is_to_scalar(it.0)), "{kernel:?}");
        }
    }
}
