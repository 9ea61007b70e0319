//! Asks a Vulkan driver to keep subnormals.
//!
//! Neither WGSL nor wgpu can ask. So a kernel is translated here as wgpu would translate it, given SPIR-V's
//! `DenormPreserve` mode, and passed through.

use std::error::Error;

use naga::back::{pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::ValidationFlags;
use spirv::{Capability, ExecutionMode};

use super::adapter::Profile;
use super::float_controls::Version;
use crate::backend::{Backend, Poller};
use crate::base::element::ElementType::F32;
use crate::base::error::{Result, error};
use crate::op::{Dot, DotKernel, GROUP, Op, Operand, Reduction, VECTOR, WORD};

/// The words before a module's first instruction.
const HEADER: usize = 5;

/// A kernel as SPIR-V that keeps subnormals, or `None` on a device that is not asked to.
pub(super) fn module(source: &str, profile: &Profile) -> Result<Option<Vec<u32>>> {
    let Some(version) = profile.preserving else { return Ok(None) };
    let words = translate(source, version, profile)
        .map_err(|cause| error!(Unsupported, "a kernel does not translate to SPIR-V: {cause}"))?;
    Ok(Some(amended(&words)))
}

fn translate(source: &str, lang_version: Version, profile: &Profile) -> Result<Vec<u32>, Box<dyn Error>> {
    let module = naga::front::wgsl::parse_str(source)?;
    // wgpu checks nothing that is passed through, so this is what refuses a feature that the device lacks.
    #[cfg(not(target_family = "wasm"))]
    let info =
        wgpu::wgc::device::create_validator(profile.features, wgpu::DownlevelFlags::all(), ValidationFlags::all())
            .validate(&module)?;
    // wgpu has no validator on this target, and no device there is asked.
    #[cfg(target_family = "wasm")]
    let info = naga::valid::Validator::new(ValidationFlags::all(), Default::default()).validate(&module)?;
    // This also drops what the entry point does not use.
    let entry = Some((naga::ShaderStage::Compute, "main"));
    let (module, info) = pipeline_constants::process_overrides(&module, &info, entry, &Default::default())?;
    let bounds = if profile.checked { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let options = spv::Options {
        lang_version,
        flags: spv::WriterFlags::empty(),
        // Bindings keep their numbers. wgpu renumbers a layout's from 0 with no gaps, which ours are already.
        fake_missing_bindings: true,
        bounds_check_policies: BoundsCheckPolicies { index: bounds, buffer: bounds, ..Default::default() },
        force_loop_bounding: profile.checked,
        emit_int_div_checks: profile.checked,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    Ok(spv::write_vec(&module, &info, &options, None)?)
}

/// Capabilities open a module, and execution modes follow its entry point. The first word of an instruction holds
/// its length above its opcode.
fn amended(words: &[u32]) -> Vec<u32> {
    let next = |at: usize| at + (words[at] >> 16) as usize;
    let mut entry = HEADER;
    while words[entry] & 0xffff != spirv::Op::EntryPoint as u32 {
        entry = next(entry);
    }
    let capability = [2 << 16 | spirv::Op::Capability as u32, Capability::DenormPreserve as u32];
    let modes = [16, 32, 64].map(|width| {
        [4 << 16 | spirv::Op::ExecutionMode as u32, words[entry + 2], ExecutionMode::DenormPreserve as u32, width]
    });
    [&words[..HEADER], &capability, &words[HEADER..next(entry)], modes.as_flattened(), &words[next(entry)..]].concat()
}

/// The known answer: a dot with a subnormal factor in one term, normal ones in the other, and a subnormal sum.
pub(super) async fn self_test(backend: &dyn Backend) -> Result<()> {
    // Given as bits, since the caller's thread may flush too: [3 * 2^-140, 2^-70] . [2, 2^-70] = 7 * 2^-140.
    const SMALL: u32 = (127 - 70) << 23;
    const WANTED: u32 = 7 << 9;
    let vector = |bits: &[u32]| -> Result<Operand> {
        let memory = backend.allocate(VECTOR)?;
        backend.write(&memory, 0, bytemuck::cast_slice(bits))?;
        Ok(Operand::vector(memory, F32, bits.len() as u64))
    };
    let (x, y, out) = (vector(&[3 << 9, SMALL])?, vector(&[2f32.to_bits(), SMALL])?, vector(&[f32::NAN.to_bits()])?);
    let (kernel, memory) = (DotKernel { input: F32, reduction: Reduction::Dot, wide: false }, out.memory.clone());
    let dot = Op::Dot(Dot { kernel, x, y, table: None, largest: None, root: false, team: GROUP, out });
    backend.run(&backend.prepare(&[dot], backend.capabilities().slicing())?)?;
    let (download, mut got) = (backend.read(None, &memory, 0..WORD)?, 0u32);
    Poller::default().arrival(download.fence).await?;
    (download.copy_to)(bytemuck::bytes_of_mut(&mut got))?;
    if got == WANTED {
        Ok(())
    } else {
        Err(error!(Unsupported, "a sum of subnormals has the bits {got:#x}, not {WANTED:#x}"))
    }
}

#[test]
fn a_device_that_keeps_subnormals_gives_the_known_answer() {
    pollster::block_on(async { self_test(&*crate::backend::cpu::candidate().open.await?).await }).unwrap();
}

/// Lavapipe takes the mode, though it does not offer it, and flushes all the same.
#[test]
#[cfg(feature = "cli")]
#[ignore = "needs lavapipe, which scripts/test installs"]
fn kernels_that_are_passed_through_give_right_results() {
    use super::{Wgpu, describe, open};
    use crate::tools::suite::{Level, cases};

    // The first case under each name. A product runs on every variant that the device offers.
    const SAMPLE: [&str; 7] =
        ["gemm/f32,f32,f32/", "gemm/f64,f64,f64/", "gemm/f16,f16,", "dot/f32/", "dot/f64/", "spmm/f32/", "trsm/c32/"];

    let options = wgpu::RequestAdapterOptions { force_fallback_adapter: true, ..Default::default() };
    let lavapipe = pollster::block_on(open::instance().request_adapter(&options)).unwrap();
    for checked in [false, true] {
        let plain = Profile::of(&lavapipe);
        let info = describe::describe(crate::Selector::Wgpu, &lavapipe.get_info(), &plain);
        let features = plain.features | wgpu::Features::PASSTHROUGH_SHADERS;
        let profile = Profile { features, preserving: Some((1, 6)), checked, ..plain };
        let context = pollster::block_on(open::connect(lavapipe.clone(), profile.clone())).unwrap();
        let backend = Wgpu::new(context, info, profile).unwrap();
        // It gets as far as the answer, so that only flushing keeps a driver off this path.
        assert!(pollster::block_on(self_test(&backend)).unwrap_err().to_string().contains("has the bits 0x0,"));
        let device = crate::Device::new(Box::new(backend));
        for name in SAMPLE {
            let case = cases(Level::Quick).into_iter().find(|case| case.id().starts_with(name)).expect(name);
            pollster::block_on(case.run(&device, 0)).unwrap_or_else(|fault| panic!("{}: {fault}", case.id()));
        }
    }
}
