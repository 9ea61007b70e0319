//! What routines do when a fast kernel is wrong or a solve stalls.

use super::{Quirk, open};
use crate::tools::timing;
use crate::{Device, ErrorKind, Gemm, MatLayout, Result, Triangle, Triangular};

/// Runs each routine once, and asserts the right answers.
fn use_everything(device: &Device) -> Result<()> {
    let q = device.queue();
    let (ones, mut d) = (q.full(8, 1.0f32)?, q.zeros::<f32>(1)?);
    let row = ones.view(MatLayout::row_major(1, 8))?;
    Gemm::new(row, row.t()).run(q, d.view_mut(MatLayout::row_major(1, 1))?)?;
    assert_eq!(q.read(&d).wait()?, [8.0]);
    assert_eq!(q.dot_host(&ones, &ones).wait()?, [8.0]);
    // Wide and deep enough for waiting to be the faster way.
    let plan = Triangular::new(&timing::laplacian::<f32>(&[40; 3])?.upload(q)?, Triangle::Lower).analyze(q).wait()?;
    let mut x = q.full(plan.nrows(), 6.0)?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    assert_eq!(q.read(&x).wait()?[..2], [1.0, 7.0 / 6.0]);
    Ok(())
}

/// The fast launches in a first and a second use of all three routines.
fn launches(fault: Quirk) -> [u64; 2] {
    let (device, counts) = open(fault);
    [(); 2].map(|()| use_everything(&device).map(|()| counts().fast_launches).unwrap())
}

#[test]
fn a_sound_kernel_is_proved_once_and_then_used() {
    assert_eq!(launches(Quirk::None), [6, 3]);
}

#[test]
fn a_kernel_that_fails_its_proof_is_never_used() {
    assert_eq!(launches(Quirk::FastKernelsDoNothing), [3, 0]);
}

#[test]
fn a_device_that_gave_up_once_stops_waiting() {
    assert_eq!(launches(Quirk::SolvesStall), [5, 2]);
}

#[test]
fn pinning_a_wrong_kernel_is_an_error() -> Result<()> {
    let (device, _) = open(Quirk::FastKernelsDoNothing);
    let (q, layout) = (device.queue(), MatLayout::row_major(1, 1));
    let (a, mut d) = (q.full(1, 1.0f32)?, q.zeros::<f32>(1)?);
    let gemm = Gemm::new(a.view(layout)?, a.view(layout)?);
    let fast = gemm.algorithms(&device, d.view_mut(layout)?)?.remove(0);
    let error = gemm.algorithm(&fast).run(q, d.view_mut(layout)?).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("known-answer"), "{error}");
    Ok(())
}
