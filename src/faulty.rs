//! Tests of what routines ask of a backend, and of what they do when a fast kernel is wrong or a solve
//! stalls, on a CPU backend that counts and can be made to misbehave.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::backend::{
    self, Backend, Capabilities, Download, Engine, Fence, GemmVariant, Memory, Op, Pass, Waiting, lock,
};
use crate::{
    BackendKind, Device, DeviceInfo, ErrorKind, Gemm, Ilu0, MatLayout, Result, Triangle, Triangular, VecLayout, measure,
};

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
    counts: Arc<Mutex<Counts>>,
}

#[derive(Debug, Default)]
struct Counts {
    fast_launches: u64,
    allocated: u64,
    /// Bytes to and from the host.
    moved: u64,
}

/// The device, and its counts since the last look.
fn open(fault: Fault) -> (Device, impl Fn() -> Counts) {
    let cpu = (backend::discover(BackendKind::Cpu).remove(0).unwrap().open)().unwrap();
    let mut capabilities =
        Capabilities { wide_dot: true, waiting: Waiting::Preferred, units: 8, ..cpu.capabilities().clone() };
    capabilities.gemm[0].rate.occupancy = 4.0;
    capabilities.gemm.push(GemmVariant {
        name: "fast",
        engine: Engine::Registers,
        tile: [1, 1, 8],
        rate: crate::tuning::Rate { speed: 100.0, ..capabilities.gemm[0].rate },
        ..capabilities.gemm[0]
    });
    let counts = Arc::<Mutex<Counts>>::default();
    let faulty = Faulty { cpu, capabilities, fault, counts: Arc::clone(&counts) };
    (Device::new(Box::new(faulty)), move || std::mem::take(&mut *lock(&counts)))
}

impl Backend for Faulty {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        lock(&self.counts).allocated += bytes;
        self.cpu.allocate(bytes)
    }
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        lock(&self.counts).moved += bytes.len() as u64;
        self.cpu.write(memory, offset, bytes)
    }
    fn read(&self, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        lock(&self.counts).moved += bytes.end - bytes.start;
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
            lock(&self.counts).fast_launches += u64::from(is_fast);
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
    let (device, counts) = open(fault);
    [(); 2].map(|()| use_everything(&device).map(|()| counts().fast_launches).unwrap())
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

#[test]
fn a_warm_call_allocates_nothing() -> Result<()> {
    let (device, counts) = open(Fault::None);
    let (q, square) = (device.queue(), MatLayout::row_major(8, 8));
    let (ones, mut out, mut pair) = (q.full(64, 1.0f32)?, q.zeros::<f32>(64)?, q.zeros::<f32>(2)?);
    let matrix = measure::laplacian(&[8, 8])?.upload(q)?;
    let plan = Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?;
    let mut calls = || -> Result<_> {
        Gemm::new(ones.view(square)?, ones.view(square)?).run(q, out.view_mut(square)?)?;
        q.nrm2(ones.batch(VecLayout::dense(8), &[24, 8])?, &mut pair)?;
        q.spmv(1.0, &matrix, &ones, 0.0, &mut out)?;
        plan.solve(q, 1.0, &ones, &mut out).map(|()| counts().allocated)
    };
    assert!(calls()? > 0 && calls()? == 0);
    Ok(())
}

#[test]
fn a_product_allocates_the_workspace_that_it_reports() -> Result<()> {
    let (device, counts) = open(Fault::None);
    let (q, row, one) = (device.queue(), MatLayout::row_major(1, 1 << 16), MatLayout::row_major(1, 1));
    let (a, mut d) = (q.full(1 << 16, 1.0f32)?, q.zeros::<f32>(1)?);
    let gemm = Gemm::new(a.view(row)?, a.view(row)?.t());
    let baselines = gemm.algorithms(&device, d.view_mut(one)?)?.into_iter().filter(|it| it.engine == Engine::Baseline);
    let split = baselines.max_by_key(|algorithm| algorithm.workspace()).unwrap();
    counts();
    gemm.algorithm(&split).run(q, d.view_mut(one)?)?;
    assert!(split.workspace() > 0 && counts().allocated == split.workspace());
    Ok(())
}

/// Bytes for analysis and a first solve, temporaries included, and the triangle's own in CSR.
fn plan_bytes(sides: &[u64]) -> Result<[u64; 2]> {
    let (device, counts) = open(Fault::None);
    let (q, matrix) = (device.queue(), measure::laplacian::<f32>(sides)?.upload(device.queue())?);
    let (mut x, levels) =
        (q.zeros(matrix.nrows())?, Triangular::new(&matrix, Triangle::Lower).algorithms(&device).remove(0));
    counts();
    Triangular::new(&matrix, Triangle::Lower).algorithm(&levels).analyze(q).wait()?.solve_in_place(q, 1.0, &mut x)?;
    Ok([counts().allocated, 8 * matrix.nnz() + 4 * matrix.nrows()])
}

#[test]
fn a_plan_stays_within_four_times_its_triangle_and_grows_with_it() -> Result<()> {
    for sides in [&[1000][..], &[40, 40], &[3; 8]] {
        let [plan, triangle] = plan_bytes(sides)?;
        assert!(plan <= 4 * triangle, "{plan} bytes for {triangle}");
    }
    assert!(plan_bytes(&[20, 20, 100])?[0] <= 10 * plan_bytes(&[20, 20, 10])?[0]);
    Ok(())
}

#[test]
fn an_update_moves_only_its_verdict_through_the_host() -> Result<()> {
    let (device, counts) = open(Fault::None);
    let (q, mut matrix) = (device.queue(), measure::laplacian::<f32>(&[30, 30])?.upload(device.queue())?);
    let (mut plan, mut ilu) =
        (Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?, Ilu0::factor(q, &matrix).wait()?);
    let values = q.full(matrix.nnz(), 2.0)?;
    matrix.set_values(q, &values)?;
    counts();
    matrix.set_values(q, &values)?;
    plan.update(q, &matrix).wait().and(ilu.update(q, &matrix).wait())?;
    assert!(counts().moved <= 64);
    Ok(())
}
