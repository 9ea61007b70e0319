//! Tests of what routines do when a fast kernel is wrong or a solve stalls, on a CPU backend made to misbehave.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::backend::{
    self, Backend, Capabilities, Download, Engine, Fence, GemmVariant, Memory, Op, Pass, Waiting, lock,
};
use crate::{BackendKind, Device, DeviceInfo, ErrorKind, Gemm, MatLayout, Result, Triangle, Triangular, measure};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    FastKernelsDoNothing,
    SolvesStall,
}

struct Faulty {
    cpu: Box<dyn Backend>,
    capabilities: Capabilities,
    fault: Fault,
    fast_launches: Arc<Mutex<u64>>,
}

/// The device, and a count of its fast launches since the last look.
fn open(fault: Fault) -> (Device, impl Fn() -> u64) {
    let cpu = (backend::discover(BackendKind::Cpu).remove(0).unwrap().open)().unwrap();
    let mut capabilities =
        Capabilities { wide_dot: true, waiting: Waiting::Preferred, units: 8, ..cpu.capabilities().clone() };
    capabilities.gemm.push(GemmVariant {
        name: "fast",
        engine: Engine::Registers,
        tile: [1, 1, 8],
        speed: 100.0,
        ..capabilities.gemm[0]
    });
    let fast_launches = Arc::<Mutex<u64>>::default();
    let faulty = Faulty { cpu, capabilities, fault, fast_launches: Arc::clone(&fast_launches) };
    (Device::new(Box::new(faulty)), move || std::mem::take(&mut *lock(&fast_launches)))
}

impl Backend for Faulty {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.cpu.allocate(bytes)
    }
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.cpu.write(memory, offset, bytes)
    }
    fn read(&self, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.cpu.read(memory, bytes)
    }
    fn prepare(&self, ops: &[Op]) -> Result<()> {
        self.cpu.prepare(ops)
    }
    fn flush(&self) -> Result<()> {
        self.cpu.flush()
    }
    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.cpu.fence()
    }

    fn submit(&self, ops: &[Op]) -> Result<()> {
        for op in ops {
            let is_fast = match op {
                Op::Product(product) => product.kernel.variant == "fast",
                Op::Dot(dot) => dot.kernel.wide,
                Op::Solve(backend::Solve { pass: Pass::Waiting { stalled, .. }, .. }) => {
                    self.cpu.write(stalled, 0, &[u8::from(self.fault == Fault::SolvesStall)])?;
                    true
                }
                _ => false,
            };
            *lock(&self.fast_launches) += u64::from(is_fast);
            if !(is_fast && self.fault == Fault::FastKernelsDoNothing) {
                self.cpu.submit(std::slice::from_ref(op))?;
            }
        }
        Ok(())
    }
}

/// Runs each routine once, and asserts the right answers.
fn use_everything(device: &Device) -> Result<()> {
    let q = device.queue();
    let (ones, mut d) = (q.full(8, 1.0f32)?, q.zeros::<f32>(1)?);
    let row = ones.view(MatLayout::row_major(1, 8))?;
    Gemm::new(row, row.t()).run(q, d.view_mut(MatLayout::row_major(1, 1))?)?;
    assert_eq!(q.read(&d).wait()?, [8.0]);
    assert_eq!(q.dot_host(&ones, &ones).wait()?, [8.0]);
    // Wide and deep enough for waiting to be the faster way.
    let plan = Triangular::new(&measure::laplacian::<f32>(&[40; 3])?.upload(q)?, Triangle::Lower).analyze(q).wait()?;
    let mut x = q.full(plan.nrows(), 6.0)?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    assert_eq!(q.read(&x).wait()?[..2], [1.0, 7.0 / 6.0]);
    Ok(())
}

/// The fast launches in a first and a second use of all three routines.
fn launches(fault: Fault) -> [u64; 2] {
    let (device, fast_launches) = open(fault);
    [(); 2].map(|()| use_everything(&device).map(|()| fast_launches()).unwrap())
}

#[test]
fn a_sound_kernel_is_proved_once_and_then_used() {
    assert_eq!(launches(Fault::None), [6, 3]);
}

#[test]
fn a_kernel_that_fails_its_proof_is_never_used() {
    assert_eq!(launches(Fault::FastKernelsDoNothing), [3, 0]);
}

#[test]
fn a_device_that_gave_up_once_stops_waiting() {
    assert_eq!(launches(Fault::SolvesStall), [5, 2]);
}

#[test]
fn pinning_a_wrong_kernel_is_an_error() -> Result<()> {
    let (device, _) = open(Fault::FastKernelsDoNothing);
    let (q, layout) = (device.queue(), MatLayout::row_major(1, 1));
    let (a, mut d) = (q.full(1, 1.0f32)?, q.zeros::<f32>(1)?);
    let gemm = Gemm::new(a.view(layout)?, a.view(layout)?);
    let fast = gemm.algorithms(&device, d.view_mut(layout)?)?.remove(0);
    let error = gemm.algorithm(&fast).run(q, d.view_mut(layout)?).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("known-answer"), "{error}");
    Ok(())
}
