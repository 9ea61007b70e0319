//! Appends to a cache of keys one token at a time, and scores a query against it, in any narrow type.

use wavelin::{Buffer, Device, Element, F8E4M3, Gemm, MatLayout, Queue, Result, bf16, f16};

const HEADS: u64 = 4;
const WIDTH: u64 = 16;
const CAPACITY: u64 = 32;

struct Cache<T> {
    keys: Buffer<T>,
    len: u64,
}

impl<T: Element<Compute = f32>> Cache<T> {
    fn layout() -> MatLayout {
        MatLayout::row_major(CAPACITY, WIDTH).packed(HEADS)
    }

    /// `key` has a row for each head.
    fn push(&mut self, q: &Queue, key: &Buffer<T>) -> Result<()> {
        let slot = self.keys.view_mut(Self::layout())?.block(self.len..=self.len, ..)?;
        q.copy(key.view(MatLayout::row_major(1, WIDTH).packed(HEADS))?, slot)?;
        self.len += 1;
        Ok(())
    }

    /// The last head's scores.
    fn scores(&self, q: &Queue, query: &Buffer<T>) -> Result<Vec<f32>> {
        let keys = self.keys.view(Self::layout())?.block(..self.len, ..)?;
        let mut scores = q.zeros::<T>(HEADS * self.len)?;
        let mut scores = scores.view_mut(MatLayout::row_major(1, self.len).packed(HEADS))?;
        Gemm::new(query.view(MatLayout::row_major(1, WIDTH).packed(HEADS))?, keys.t())
            .alpha(1.0 / (WIDTH as f32).sqrt())
            .run(q, &mut scores)?;
        Ok(q.read(scores.entry(HEADS - 1)?.into_view()).wait()?.into_iter().map(T::to_compute).collect())
    }
}

fn run<T: Element<Compute = f32>>(q: &Queue) -> Result<()> {
    let mut cache = Cache { keys: q.zeros(HEADS * CAPACITY * WIDTH)?, len: 0 };
    for token in 0..4 {
        let key: Vec<_> = (0..HEADS * WIDTH).map(|i| T::from_compute((token * (i / WIDTH)) as f32)).collect();
        cache.push(q, &q.upload(&key)?)?;
    }
    let scores = cache.scores(q, &q.full(HEADS * WIDTH, T::from_compute(0.25))?)?;
    println!("{}: {scores:?}", T::TYPE);
    assert_eq!(scores, [0.0, 3.0, 6.0, 9.0]);
    Ok(())
}

pub fn main() -> Result<()> {
    let device = Device::open().wait()?;
    run::<f16>(device.queue()).and(run::<bf16>(device.queue())).and(run::<F8E4M3>(device.queue()))
}
