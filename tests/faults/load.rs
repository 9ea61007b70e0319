//! Memory stays flat, also for a caller that never waits.

use libtest_mimic::Failed;
use wavelin::{
    Device, ErrorKind, F8E4M3, Gemm, HostCsr, IndexBase, MatLayout, Selector, Triangle, Triangular, VecLayout,
};

use crate::HEAP;
use crate::gauge::Gauge;
use crate::injector::{Injector, Live};

const CALLS_A_ROUND: u64 = 10;
/// Enough to fill every cache.
const WARM_ROUNDS: u64 = 4_500;
const ROUNDS: u64 = 100_000 / CALLS_A_ROUND;

fn heap() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

/// Sets a driver lazy for as long as it lives, and then ends any shortage of memory too.
struct Lazy(Option<Injector>);

impl Lazy {
    fn new(injector: Option<Injector>) -> Self {
        injector.inspect(|injector| injector.set_lazy(true));
        Self(injector)
    }

    fn live(&self) -> Live {
        self.0.map(Injector::live).unwrap_or_default()
    }
}

impl Drop for Lazy {
    fn drop(&mut self) {
        self.0.inspect(|injector| injector.set_lazy(false)).inspect(|injector| injector.set_memory(usize::MAX));
    }
}

pub fn mixed_calls(selector: Selector, injector: Option<Injector>, waits: bool) -> Result<(), Failed> {
    let device = Device::open_with(selector).wait()?;
    let q = device.queue();
    let host = HostCsr::from_parts((2, 2), &[0, 1, 3], &[0, 0, 1], &[1.0f32, -1.0, 1.0], IndexBase::Zero)?;
    let matrix = host.upload(q)?;
    let mut plan = Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?;
    let (ones, mut out, mut x) = (q.full(1 << 14, 1.0f32)?, q.zeros::<f32>(64)?, q.zeros(2)?);
    // Sizes, offsets and values keep changing, so every cache keeps meeting new keys.
    let mut round = |i: u64| -> wavelin::Result<()> {
        let (fresh, [m, n, k]) =
            (q.upload(&vec![1.0f32; 4 + i as usize % 1000])?, [i % 7, i % 5, i % 601].map(|len| len + 1));
        let (a, b) =
            (ones.view(MatLayout::row_major(m, k).offset(i % 64 * 64))?, ones.view(MatLayout::col_major(k, n))?);
        Gemm::new(a, b).run(q, out.view_mut(MatLayout::row_major(m, n))?)?;
        let listed = ones.batch(VecLayout::dense(3), &[1 + i, 0])?;
        q.dot(&listed, &listed, &mut x)?;
        q.write(&mut x, &[i as f32, 1.0])?;
        plan.solve_in_place(q, 1.0, &mut x)?;
        q.spmv(1.0, &matrix, &x, 0.0, out.slice_mut(..2)?)?;
        q.fill(out.slice_mut(2..)?, i as f32)?;
        q.quantize::<F8E4M3>(&fresh)?;
        drop(plan.update(q, &matrix));
        let result = q.read(&out);
        if waits { result.wait().map(drop) } else { Ok(()) }
    };
    // Every kernel passes its known-answer test while kernels still run.
    [0, 3, 34, 599, 600, 1014].into_iter().try_for_each(&mut round)?;
    let _lazy = Lazy::new(injector);
    let gauge = injector.map_or_else(|| Gauge::of(&device), |injector| Ok(Gauge::exact(move || injector.live())))?;
    let mut peak = |rounds: std::ops::Range<u64>| -> wavelin::Result<[usize; 3]> {
        let mut peak = [0; 3];
        for i in rounds {
            round(i)?;
            let live = if i % 16 == 0 { (gauge.read)() } else { Live::default() };
            peak = [peak[0].max(heap()), peak[1].max(live.objects), peak[2].max(live.bytes)];
        }
        Ok(peak)
    };
    let (early, late) = (peak(0..WARM_ROUNDS)?, peak(WARM_ROUNDS..WARM_ROUNDS + ROUNDS)?);
    let allowed = [early[0] + (256 << 10), early[1] + 64, early[2] + gauge.slack];
    assert!(late.iter().zip(allowed).all(|(&late, allowed)| late <= allowed), "{early:?} grew to {late:?}");
    Ok(q.finish().wait()?)
}

/// Threads that each make one read and end. The last ones still get their own errors, and nobody else's.
pub fn short_lived_threads(device: &Device, injector: Injector) -> Result<(), Failed> {
    let (q, x) = (device.queue(), device.queue().upload(&[7.0f32])?);
    let on_threads = |count: usize, work: &(dyn Fn() + Sync)| {
        (0..count).for_each(|_| std::thread::scope(|scope| scope.spawn(work).join().unwrap()));
        heap()
    };
    let read = || assert_eq!(q.read(&x).wait().unwrap(), [7.0]);
    let (early, late) = (on_threads(1200, &read), on_threads(3000, &read));
    assert!(late <= early + (32 << 10), "{early} grew to {late}");

    let lazy = Lazy(Some(injector));
    injector.set_memory(lazy.live().bytes + (1 << 20));
    std::thread::scope(|scope| {
        let refused = || assert_eq!(q.zeros::<f32>(1 << 20).unwrap_err().kind(), ErrorKind::OutOfMemory);
        scope.spawn(move || on_threads(100, &refused));
        on_threads(100, &read);
    });
    Ok(())
}

/// Each is dropped while a call that uses it is still enqueued.
pub fn large_temporaries(selector: Selector, injector: Injector) -> Result<(), Failed> {
    let (device, lazy) = (Device::open_with(selector).wait()?, Lazy::new(Some(injector)));
    for i in 0..60 {
        let mut large = device.queue().zeros::<f32>((8 << 20) + 4 * i)?;
        device.queue().fill(large.slice_mut(..1)?, 1.0)?;
        assert!(lazy.live().bytes < 320 << 20, "{:?} after {i} buffers of 32 MiB", lazy.live());
    }
    Ok(())
}

/// There is room for one buffer. A dropped one gives way, though its work has yet to run, and a live one does not.
pub fn full_memory(selector: Selector, injector: Injector) -> Result<(), Failed> {
    const LEN: u64 = 8 << 20;
    let (device, lazy) = (Device::open_with(selector).wait()?, Lazy::new(Some(injector)));
    let q = device.queue();
    injector.set_memory(lazy.live().bytes + 6 * LEN as usize);
    q.fill(q.zeros::<f32>(LEN)?.slice_mut(..1)?, 1.0)?;
    let mut kept = q.zeros::<f32>(LEN + 4)?;
    assert_eq!(q.zeros::<f32>(LEN).unwrap_err().kind(), ErrorKind::OutOfMemory);
    q.write(kept.slice_mut(LEN..)?, &[7.0; 4])?;
    assert_eq!(q.read(kept.slice(LEN..)?).wait()?, [7.0; 4]);
    Ok(())
}
