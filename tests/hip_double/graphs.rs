//! Recordings, where the driver's graphs are wrong or the memory is the caller's.

use libtest_mimic::{Failed, Trial};
use wavelin::interop::hip;
use wavelin::{ErrorKind, MatLayout, Queue};

use crate::alone::alone;
use crate::{WITHOUT_MATRICES, check, open};

pub fn trials() -> Vec<Trial> {
    let flawed = |flaw: &'static str| {
        let prepare = move |command: &mut std::process::Command| Ok(_ = command.env("HIP_DOUBLE_GRAPHS", flaw));
        alone(format!("graphs/{flaw}"), prepare, replays_are_right)
    };
    let others = [
        Trial::test("graphs/a-barred-graph-is-reported", a_barred_graph_is_reported),
        Trial::test("graphs/adopted-memory", adopted_memory_is_not_used_after_its_buffer),
        Trial::test("graphs/raw-view", a_raw_view_finds_its_elements),
        Trial::test("graphs/raw-handles", raw_handles_are_refused),
    ];
    ["reversed", "empty", "unlaunchable"].map(flawed).into_iter().chain(others).collect()
}

fn replays_are_right() -> Result<(), Failed> {
    let device = open(WITHOUT_MATRICES)?;
    let q = device.queue();
    let (one, mut x) = (q.full(1, 1.0f32)?, q.zeros::<f32>(1)?);
    let recording = q.record(|q| q.scale(10.0, &mut x).and_then(|()| q.axpby(1.0, &one, 1.0, &mut x)))?;
    (0..4).try_for_each(|_| recording.run(q))?;
    assert_eq!(q.read(&x).wait()?, [1111.0]);
    Ok(())
}

fn a_barred_graph_is_reported() -> Result<(), Failed> {
    let (passed, printed) = check(WITHOUT_MATRICES, "recording/nested", &[("HIP_DOUBLE_GRAPHS", "reversed")])?;
    assert!(!passed && printed.contains("recording/graph: it got a known answer wrong"), "{printed}");
    Ok(())
}

fn adopted_memory_is_not_used_after_its_buffer() -> Result<(), Failed> {
    let device = open(WITHOUT_MATRICES)?;
    let q = device.queue();
    let (owner, mut x) = (q.full(1, 2.0f32)?, q.full(1, 1.0f32)?);
    // SAFETY: `owner` outlives it and its work, and is no argument of any call.
    let adopted = unsafe { hip::adopt_ptr(q, hip::raw_ptr(q, &owner)?, 1) }?;
    let inner = q.record(|q| q.scale(&adopted, &mut x).and_then(|()| q.scale(&adopted, &mut x)))?;
    let (outer, unrelated) = (q.record(|q| inner.run(q))?, q.record(|q| q.scale(3.0, &mut x))?);
    (0..2).try_for_each(|_| outer.run(q))?;
    drop(adopted);
    for refused in [inner.run(q).unwrap_err(), outer.run(q).unwrap_err()] {
        assert!(refused.kind() == ErrorKind::InvalidArgument && refused.to_string().contains("adopted"), "{refused}");
    }
    unrelated.run(q)?;
    assert_eq!(q.read(&x).wait()?, [48.0]);
    Ok(())
}

fn a_raw_view_finds_its_elements() -> Result<(), Failed> {
    let device = open(WITHOUT_MATRICES)?;
    let q = device.queue();
    let owner = q.upload(&Vec::from_iter((0..12).map(|i| i as f32)))?;
    let block = owner.view(MatLayout::row_major(3, 4))?.block(1.., 1..)?.t();
    let raw = hip::raw_view(q, block)?;
    assert_eq!((raw.memory, raw.nrows, raw.ncols), (hip::raw_ptr(q, &owner)?, 3, 2));
    let place = |i: i64| raw.offset as i64 + i / 2 * raw.row_stride + i % 2 * raw.col_stride;
    assert_eq!(q.read(block).wait()?, Vec::from_iter((0..6).map(|i| place(i) as f32)));
    Ok(())
}

fn raw_handles_are_refused() -> Result<(), Failed> {
    let device = open(WITHOUT_MATRICES)?;
    let x = device.queue().zeros::<f32>(1)?;
    let refusal = |call: &dyn Fn(&Queue) -> wavelin::Result<()>| device.queue().record(call).unwrap_err().to_string();
    assert!(refusal(&|q| hip::raw_stream(q).map(drop)).contains("raw_stream cannot be recorded"));
    assert!(refusal(&|q| hip::raw_ptr(q, &x).map(drop)).contains("raw_ptr cannot be recorded"));
    assert!(refusal(&|q| hip::raw_view(q, &x).map(drop)).contains("raw_view cannot be recorded"));
    Ok(())
}
