//! The naga layer: every kernel validates, and translates to each target that has its features.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::adapter::Profile;
use super::{source, subnormals, tiles};
use crate::backend::gpu::forms;
use crate::backend::gpu::launch::{Family, Kernel};
use crate::base::element::ElementType;
use crate::op::{Engine, Waiting};
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

fn profile(subgroup: u64) -> Profile {
    let (backend, name) = (crate::BackendKind::Wgpu, String::new());
    let hardware =
        Hardware { backend, vendor: Vendor::Other, class: Class::Discrete, architecture: String::new(), name };
    Profile {
        features: wgpu::Features::all(),
        limits: wgpu::Limits::defaults(),
        model: SpeedModel::of(&hardware),
        hardware,
        waiting: Waiting::Absent,
        driver: None,
        subgroup: Some(subgroup),
        fragments: vec![8, 16],
        checked: true,
        preserving: None,
    }
}

fn precision(compute: ElementType) -> Capabilities {
    let double = Capabilities::FLOAT64 | Capabilities::SHADER_INT64 | Capabilities::SHADER_INT64_ATOMIC_MIN_MAX;
    if compute.real() == ElementType::F64 { double } else { Capabilities::empty() }
}

/// Returns the bytes of shared memory that the kernel declares.
fn translate(kernel: Kernel, profile: &Profile, extras: Capabilities) -> u64 {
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
        let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_0, ..Default::default() };
        let entries = hlsl::Writer::new(&mut String::new(), &options, &Default::default())
            .write(&module, &info, None)
            .unwrap_or_else(|e| panic!("{kernel:?} to HLSL: {e}"));
        assert!(entries.entry_point_names.iter().all(Result::is_ok), "{kernel:?} to HLSL");
    }
    let shared = module.global_variables.iter().filter(|(_, global)| global.space == naga::AddressSpace::WorkGroup);
    shared.map(|(_, global)| u64::from(module.types[global.ty].inner.size(module.to_ctx()))).sum()
}

#[test]
fn baselines_need_no_feature_and_fit_the_default_limits() {
    let profile = profile(32);
    for (kernel, compute) in forms::baselines() {
        let shared = translate(kernel, &profile, precision(compute));
        assert!(shared <= profile.limits.max_compute_workgroup_storage_size.into(), "{kernel:?}");
    }
}

#[test]
fn the_waiting_solve_needs_only_subgroups_and_atomics_of_its_precision() {
    for (kernel, ty) in forms::typed(Family::TrsmWaiting) {
        let atomics = if ty.real() == ElementType::F64 {
            Capabilities::SHADER_INT64_ATOMIC_ALL_OPS
        } else {
            Capabilities::empty()
        };
        translate(kernel, &profile(32), Capabilities::SUBGROUP | precision(ty) | atomics);
    }
}

#[test]
fn every_product_translates_and_declares_the_shared_memory_it_is_admitted_for() {
    for (tiling, &input) in tiles::all().flat_map(|tiling| ElementType::ALL.iter().map(move |input| (tiling, input))) {
        let (extras, widths): (_, &[_]) = match tiling.engine {
            Engine::MatrixCores => {
                (Capabilities::COOPERATIVE_MATRIX | Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP, &[8, 32])
            }
            _ => (precision(input), &[32]),
        };
        for profile in widths.iter().copied().map(profile) {
            let Some((_, admitted)) = tiles::needs(tiling, input, &profile) else { continue };
            let most = forms::products(tiling.variant(input, &profile.model), 16)
                .map(|kernel| translate(Kernel::Gemm(kernel), &profile, extras))
                .max();
            assert_eq!(most, Some(admitted), "{} for {input}", tiling.name);
        }
    }
}

#[test]
fn kernels_that_keep_subnormals_declare_it_for_every_width() {
    use spirv::Capability::{self, CooperativeMatrixKHR, DenormPreserve, Float64, Shader};
    use spirv::{ExecutionMode, Op};

    let profile = Profile { preserving: Some((1, 5)), ..profile(32) };
    let product = |name, input| {
        let variant = tiles::named(name).variant(input, &profile.model);
        Kernel::Gemm(forms::products(variant, 1).next().unwrap())
    };
    let sample: [(_, Capability); 4] = [
        (Kernel::Fill, Shader),
        (product("stream", ElementType::F32), Shader),
        (product("registers-128x128x8", ElementType::F64), Float64),
        (product("matrix16-64x64", ElementType::F16), CooperativeMatrixKHR),
    ];
    for (kernel, own) in sample {
        let text = source::render(kernel, &profile).unwrap();
        let words = subnormals::module(&text, &profile).unwrap().unwrap();
        assert_eq!(words[..2], [spirv::MAGIC_NUMBER, 0x1_05_00]);
        let (mut rest, mut instructions) = (&words[5..], Vec::new());
        while let Some(first) = rest.first() {
            let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
            instructions.push((Op::from_u32(first & 0xffff).unwrap(), &instruction[1..]));
        }
        // Each kind of instruction counts only in its own section.
        let section = |op| instructions.chunk_by(|a, b| a.0 == b.0).position(|run| run[0].0 == op).unwrap();
        let operands = |op| -> Vec<_> {
            instructions.iter().skip_while(|it| it.0 != op).take_while(|it| it.0 == op).map(|it| it.1).collect()
        };
        assert_eq!([section(Op::Capability), section(Op::ExecutionMode)], [0, section(Op::EntryPoint) + 1]);
        for capability in [DenormPreserve, own] {
            assert!(operands(Op::Capability).contains(&&[capability as u32][..]), "{kernel:?}: {capability:?}");
        }
        for width in [16, 32, 64] {
            let mode = [operands(Op::EntryPoint)[0][1], ExecutionMode::DenormPreserve as u32, width];
            assert!(operands(Op::ExecutionMode).contains(&&mode[..]), "{kernel:?}: {width} bits");
        }
        let lacking = Profile { features: wgpu::Features::empty(), ..profile.clone() };
        assert_eq!(subnormals::module(&text, &lacking).is_ok(), own == Shader, "{kernel:?} with no features");
    }
}
