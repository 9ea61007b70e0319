//! What routines do when a fast kernel is wrong or a solve stalls.

use super::{Faulty, Quirk, open};
use crate::op::{Epilogue, Factor, Op};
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
fn a_sound_kernel_is_tested_once_and_then_used() {
    assert_eq!(launches(Quirk::None), [10, 3]);
}

#[test]
fn a_kernel_that_fails_its_self_test_is_never_used() {
    assert_eq!(launches(Quirk::FastKernelsDoNothing), [7, 0]);
}

#[test]
fn a_device_that_gave_up_once_stops_waiting() {
    assert_eq!(launches(Quirk::SolvesStall), [9, 2]);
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

/// The kernels that are barred after a plain product and an amax, where fast kernels have this flaw.
fn barred(flaw: fn(&mut Op)) -> Result<Vec<String>> {
    let (device, _) = Faulty { flaw, ..Faulty::new(Quirk::None) }.open();
    let (q, row) = (device.queue(), MatLayout::row_major(1, 8));
    let (ones, mut d) = (q.full(8, 1.0f32)?, q.zeros::<f32>(1)?);
    Gemm::new(ones.view(row)?, ones.view(row)?.t()).run(q, d.view_mut(MatLayout::row_major(1, 1))?)?;
    q.amax(&ones, &mut d)?;
    Ok(q.self_tests.barred())
}

fn in_epilogue(op: &mut Op, change: fn(&mut Epilogue)) {
    if let Op::Product(product) = op {
        change(&mut product.epilogue);
    }
}

#[test]
fn a_product_that_leaves_out_any_fused_term_is_barred() -> Result<()> {
    assert_eq!(barred(|_| ())?, [""; 0]);
    let flaws: [fn(&mut Op); 8] = [
        |op| in_epilogue(op, |it| it.scales[0] = Factor::ONE),
        |op| in_epilogue(op, |it| it.scales[1] = Factor::ONE),
        |op| in_epilogue(op, |it| it.scales[2] = Factor::ONE),
        |op| in_epilogue(op, |it| it.scales[3] = Factor::ONE),
        |op| in_epilogue(op, |it| it.c = None),
        |op| in_epilogue(op, |it| it.bias = None),
        |op| in_epilogue(op, |it| it.activation = None),
        |op| in_epilogue(op, |it| it.amax = None),
    ];
    for (i, flaw) in flaws.into_iter().enumerate() {
        assert_eq!(barred(flaw)?, ["gemm/fast for f32: it got a known answer wrong"], "flaw {i}");
    }
    Ok(())
}

/// Keeps the elements that `part` picks, given how many there are.
fn reading(op: &mut Op, part: fn(u64) -> std::ops::Range<u64>) {
    if let Op::Dot(dot) = op {
        dot.x = dot.x.rows(part(dot.x.shape.rows.len));
        dot.y = dot.x.clone();
    }
}

#[test]
fn an_amax_that_misses_elements_is_barred() -> Result<()> {
    let flaws: [fn(&mut Op); 3] =
        [|op| reading(op, |_| 0..1), |op| reading(op, |n| 1..n), |op| reading(op, |n| 0..n - 1)];
    for (i, flaw) in flaws.into_iter().enumerate() {
        assert_eq!(barred(flaw)?, ["dot/wide for f32: it got a known answer wrong"], "flaw {i}");
    }
    Ok(())
}
