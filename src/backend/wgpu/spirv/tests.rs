use spirv::{Capability, ExecutionMode, FPEncoding, Op};

use super::Amendments;
use super::words::Module;
use crate::backend::wgpu::adapter::{Fragment, Profile};
use crate::backend::wgpu::offline::profile;
use crate::backend::wgpu::source;
use crate::base::element::ElementType::{self, Bf16, F16, F32, F64};
use crate::op::{Engine, GemmKernel, Kernel};

/// One multiply of placeholders, with every use of a carrier that is allowed, and then `more`.
fn multiply(more: &str) -> String {
    format!(
        "enable f16;
        enable wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage, read> halves: array<f16>;
        @group(0) @binding(1) var<storage, read_write> words: array<vec2u>;
        @group(0) @binding(2) var<storage, read_write> sums: array<f32>;
        var<workgroup> staged: array<vec4h, 64>;

        fn unused(x: f16) -> f16 {{
            return 3.0h * x;
        }}

        fn pair(at: u32) -> vec2h {{
            return vec2h(halves[at], halves[at + 16u]);
        }}

        @compute @workgroup_size(32)
        fn main(@builtin(local_invocation_index) i: u32) {{
            staged[i] = select(vec4h(), bitcast<vec4h>(words[i]).xzyw, i < 20u);
            staged[i + 32u] = vec4h(pair(i), vec2h(halves[i]));
            workgroupBarrier();
            let a = coopLoadT<coop_mat16x16<f16, A>>(&staged[0], 4u);
            let b = coopLoad<coop_mat16x16<f16, B>>(&staged[0], 4u);
            coopStoreT(coopMultiplyAdd(a, b, coop_mat16x16<f32, C>()), &sums[0], 16u);
            words[i] = bitcast<vec2u>(staged[i]);
            {more}
        }}"
    )
}

fn for_matrices(input: ElementType, [m, n, k]: [u64; 3]) -> Amendments {
    Amendments { fragment: Some(Fragment { input, m, n, k }), ..Default::default() }
}

fn amended(amendments: Amendments, source: &str, profile: &Profile) -> Module {
    Module::decode(&amendments.module(source, profile).unwrap().unwrap()).unwrap()
}

/// The operands of the first run of these instructions, since some count only in their own section.
fn section(module: &Module, op: Op) -> Vec<&[u32]> {
    let run = module.instructions.iter().skip_while(|it| it.op != op).take_while(|it| it.op == op);
    run.map(|it| &it.operands[..]).collect()
}

fn requires(module: &Module, capability: Capability) -> bool {
    module.instructions[0].op == Op::Capability && section(module, Op::Capability).contains(&&[capability as u32][..])
}

/// For A, B and the sums: the operands of the scalar's type, the rows and the columns.
fn matrices(module: &Module) -> Vec<(Vec<u32>, u32, u32)> {
    let mut found = Vec::new();
    for (at, matrix) in module.instructions.iter().enumerate().filter(|(_, it)| it.op == Op::TypeCooperativeMatrixKHR) {
        let earlier = |op, place: usize, id| {
            &module.instructions[..at].iter().find(|it| it.op == op && it.operands[place] == id).unwrap().operands
        };
        let [rows, cols, role] = [3, 4, 5].map(|i| earlier(Op::Constant, 1, matrix.operands[i])[2]);
        found.push((role, (earlier(Op::TypeFloat, 0, matrix.operands[1])[1..].to_vec(), rows, cols)));
    }
    found.sort();
    found.into_iter().map(|(_, matrix)| matrix).collect()
}

#[test]
fn matrices_are_sized_by_their_use_and_nothing_else_changes() {
    let (source, profile) = (multiply(""), profile(32));
    let (parsed, info) = super::translate::parse(&source, &profile).unwrap();
    let plain = Module::decode(&super::translate::write(&parsed, &info, &profile).unwrap()).unwrap();
    for [m, n, k] in [[8, 8, 16], [8, 16, 16], [16, 8, 8], [16, 8, 16]] {
        let module = amended(for_matrices(F16, [m, n, k].map(u64::from)), &source, &profile);
        assert_eq!(matrices(&module), [(vec![16], m, k), (vec![16], k, n), (vec![32], m, n)]);
        let mut changed = plain.instructions.iter().filter(|it| !module.instructions.contains(it));
        assert!(changed.all(|it| it.op == Op::TypeCooperativeMatrixKHR));
        let bounds = [&plain, &module].map(|it| it.encode()[3]);
        // The sides and one capability.
        assert_eq!((module.instructions.len(), bounds[1]), (plain.instructions.len() + 4, bounds[0] + 3));
    }
}

#[test]
fn the_carrier_becomes_bf16_with_its_capabilities_and_extension() {
    let module = amended(for_matrices(Bf16, [8, 16, 16]), &multiply(""), &profile(32));
    let bf16 = vec![16, FPEncoding::BFloat16KHR as u32];
    assert_eq!(matrices(&module), [(bf16.clone(), 8, 16), (bf16, 16, 16), (vec![32], 8, 16)]);
    assert!(
        requires(&module, Capability::BFloat16TypeKHR) && requires(&module, Capability::BFloat16CooperativeMatrixKHR)
    );
    let name = [*b"SPV_", *b"KHR_", *b"bflo", *b"at16", [0; 4]].map(u32::from_le_bytes);
    assert_eq!(module.position(Op::Extension).unwrap(), section(&module, Op::Capability).len());
    assert!(section(&module, Op::Extension).contains(&&name[..]));
}

#[test]
fn a_carrier_that_is_taken_for_a_number_is_refused() {
    for misuse in [
        "staged[i] += staged[0];",
        "staged[i] = -staged[0];",
        "staged[i] = abs(staged[0]);",
        "staged[i] = subgroupAdd(staged[0]);",
        "staged[i].x = 2.0h;",
        "staged[i] = ONE;",
        "staged[i].x = f16(sums[i]);",
        "sums[i] = f32(halves[i]);",
        "words[i].x = u32(halves[i] < halves[0]);",
        "words[i].x = u32(frexp(halves[i]).exp);",
        "coopStoreT(a + a, &staged[0], 4u);",
    ] {
        let source = multiply(misuse) + if misuse.contains("ONE") { "const ONE = vec4h(1.0);" } else { "" };
        let module = |input| for_matrices(input, [8, 8, 16]).module(&source, &profile(32));
        module(F16).expect(misuse);
        assert!(module(Bf16).expect_err(misuse).to_string().contains("f16 only carries bf16"), "{misuse}");
    }
}

#[test]
fn only_a_kernel_that_needs_amending_needs_a_device_that_takes_spirv() {
    let (source, plain) = (multiply(""), Profile { spirv: None, ..profile(32) });
    assert_eq!(Amendments::of(&Kernel::Fill(()), &plain).module(&source, &plain).unwrap(), None);
    assert!(for_matrices(F16, [8, 8, 16]).module(&source, &plain).is_err());
}

#[test]
fn nvidias_matrix_kernels_alone_forbid_unrolling() {
    let mut profile = profile(32);
    let variant =
        profile.capabilities().gemm.into_iter().find(|it| (it.engine, it.input) == (Engine::MatrixCores, F16));
    let kernel = Kernel::Product(GemmKernel::samples(&variant.unwrap()).remove(0));
    assert_eq!(Amendments::of(&kernel, &profile), Amendments::default());
    profile.hardware.vendor = crate::tuning::Vendor::Nvidia;
    assert_eq!(Amendments::of(&Kernel::Fill(()), &profile), Amendments::default());
    let module = amended(Amendments::of(&kernel, &profile), &source::render(&kernel, &profile).unwrap(), &profile);
    let loops = Vec::from_iter(module.instructions.iter().filter(|it| it.op == Op::LoopMerge));
    assert!(!loops.is_empty() && loops.iter().all(|it| it.operands[2..] == [spirv::LoopControl::DONT_UNROLL.bits()]));
}

#[test]
fn placeholders_reach_a_matrixs_elements_in_a_loop_that_is_unrolled() {
    let mut profile = profile(32);
    profile.hardware.vendor = crate::tuning::Vendor::Nvidia;
    let device = profile.capabilities();
    let kernel = Kernel::Product(GemmKernel::samples(device.variant("nibbles-16x64", F32).unwrap()).remove(0));
    let amendments = Amendments::of(&kernel, &profile);
    let module = amended(amendments, &source::render(&kernel, &profile).unwrap(), &profile);
    let ops = Vec::from_iter(module.instructions.iter().map(|it| it.op));
    let bodies: [&[Op]; 3] = [
        &[Op::Label, Op::CooperativeMatrixLengthKHR, Op::ReturnValue, Op::FunctionEnd],
        &[Op::Label, Op::AccessChain, Op::Load, Op::ReturnValue, Op::FunctionEnd],
        &[Op::Label, Op::AccessChain, Op::Store, Op::Return, Op::FunctionEnd],
    ];
    for body in bodies {
        assert_eq!(ops.windows(body.len()).filter(|run| *run == body).count(), 1, "{body:?}");
    }
    let loops = module.instructions.iter().filter(|it| it.op == Op::LoopMerge);
    assert_eq!(loops.filter(|it| it.operands[2] == spirv::LoopControl::UNROLL.bits()).count(), 1);
    assert!(amendments.module(&multiply(""), &profile).unwrap_err().to_string().contains("pointer to a matrix"));
}

#[test]
fn kernels_that_keep_subnormals_declare_it_for_every_width() {
    use Capability::{CooperativeMatrixKHR, DenormPreserve, Float64, Shader};

    let profile = Profile { spirv: Some((1, 5)), preserving: true, ..profile(32) };
    let product = |engine, input| {
        let variant = profile.capabilities().gemm.into_iter().find(|it| (it.engine, it.input) == (engine, input));
        Kernel::Product(GemmKernel::samples(&variant.unwrap()).remove(0))
    };
    let sample = [
        (Kernel::Fill(()), Shader),
        (product(Engine::Baseline, F32), Shader),
        (product(Engine::Registers, F64), Float64),
        (product(Engine::MatrixCores, F16), CooperativeMatrixKHR),
    ];
    for (kernel, own) in sample {
        let (text, amendments) = (source::render(&kernel, &profile).unwrap(), Amendments::of(&kernel, &profile));
        let module = amended(amendments, &text, &profile);
        assert_eq!(module.encode()[..2], [spirv::MAGIC_NUMBER, 0x1_05_00]);
        assert!(requires(&module, DenormPreserve) && requires(&module, own), "{kernel:?}");
        assert_eq!(requires(&module, Capability::VulkanMemoryModelDeviceScope), own == CooperativeMatrixKHR);
        assert_eq!(module.position(Op::ExecutionMode).unwrap(), module.position(Op::EntryPoint).unwrap() + 1);
        for width in [16, 32, 64] {
            let mode = [section(&module, Op::EntryPoint)[0][1], ExecutionMode::DenormPreserve as u32, width];
            assert!(section(&module, Op::ExecutionMode).contains(&&mode[..]), "{kernel:?}: {width} bits");
        }
        let lacking = Profile { features: wgpu::Features::empty(), ..profile.clone() };
        assert_eq!(amendments.module(&text, &lacking).is_ok(), own == Shader, "{kernel:?} with no features");
    }
}
