//! Asks a Vulkan driver to keep subnormals, and checks that it does.

use spirv::{Capability, ExecutionMode};

use super::Refusal;
use super::words::{Instruction, Module};
use crate::backend::{Backend, Poller};
use crate::base::element::ElementType::F32;
use crate::base::error::{Result, error};
use crate::op::{Dot, DotKernel, GROUP, Op, Operand, Reduction, VECTOR, WORD};

/// Execution modes follow the entry point.
pub(super) fn amend(module: &mut Module) -> Result<(), Refusal> {
    module.require(Capability::DenormPreserve);
    let entry = module.position(spirv::Op::EntryPoint)?;
    let function = module.instructions[entry].operands[1];
    let mode =
        |width| Instruction::new(spirv::Op::ExecutionMode, [function, ExecutionMode::DenormPreserve as u32, width]);
    module.instructions.splice(entry + 1..entry + 1, [16, 32, 64].map(mode));
    Ok(())
}

/// The known answer: a dot with a subnormal factor in one term, normal ones in the other, and a subnormal sum.
pub async fn self_test(backend: &dyn Backend) -> Result<()> {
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
    use crate::backend::wgpu::{Profile, Wgpu, describe, open};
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
        let profile = Profile { features, spirv: Some((1, 6)), preserving: true, checked, ..plain };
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
