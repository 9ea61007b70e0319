//! A solve's scalars, which live on the device in numbered cells.

use super::program::{Cell, ONE, Program, ZERO};
use crate::backend::patience::pause;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::VecLayout;
use crate::op::{Arithmetic, Factor, Op, Operand};
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::queue::Queue;

/// Numbers the named cells from `$first` on. `NAME[count]` takes that many.
macro_rules! cells {
    ($first:expr, $(#[$doc:meta])* $visibility:vis $name:ident $([$count:expr])?, $($rest:tt)*) => {
        $(#[$doc])* $visibility const $name: Cell = $first;
        cells!($name + [$($count,)? 1][0], $($rest)*);
    };
    ($first:expr,) => {};
}
pub(super) use cells;

/// The most steps between two looks at the scalars. It is fixed, so that what is enqueued never depends on timing.
pub(super) const INTERVAL: Cell = 10;

/// The most norms that the host reads at once.
const MOST_NORMS: Cell = 6;

cells! {
    ONE + 1,
    pub(super) EPSILON,
    /// 1 while steps take effect.
    pub(super) RUNNING,
    /// The steps of this cycle that did.
    pub(super) STEPS,
    /// The length of the residual at the start of the cycle, and the fraction of that at which the cycle ends.
    pub(super) START,
    pub(super) REDUCTION,
    /// Their product, and whether the method's own residual has got there.
    pub(super) AIM,
    pub(super) REACHED,
    /// That residual's length after each step, by the step's number modulo [`INTERVAL`].
    pub(super) HISTORY[INTERVAL],
    /// Norms on their way to the host. Across processes, each is the sum of the parts' norms times the root of a share.
    NORMS[MOST_NORMS],
    SHARES[MOST_NORMS],
    /// The squared length of the residual. The host reads the cells before this one.
    pub(super) SQUARE,
    /// A step's length is `ABOVE / BELOW`, and is left in `LENGTH`.
    pub(super) ABOVE,
    pub(super) BELOW,
    pub(super) LENGTH,
    /// The factors of the next updates of x and of a residual.
    pub(super) OF_X,
    pub(super) OF_R,
    pub(super) TEMPORARY,
    pub(super) OVERLAP,
    /// A method's own cells start here.
    pub(super) FREE,
}

pub(super) type GlobalSum<'a, S> = Box<dyn FnMut(&Queue, VecViewMut<'_, S>) -> Result<()> + Send + 'a>;

/// What the host sees of a running cycle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Look {
    pub running: bool,
    pub steps: u64,
    pub reached: bool,
    history: [f64; INTERVAL as usize],
}

impl Look {
    /// The method's own residual after one of the last [`INTERVAL`] steps, as a fraction of the cycle's first.
    pub fn after(&self, step: u64) -> f64 {
        step.checked_sub(1).map_or(1.0, |before| self.history[(before % u64::from(INTERVAL)) as usize])
    }

    pub fn estimate(&self) -> f64 {
        self.after(self.steps)
    }
}

pub(super) fn operand<S: Field>(x: VecView<S>) -> Operand {
    x.erase().operand
}

pub(super) struct Scalars<'a, S: Field> {
    queue: &'a Queue,
    cells: Buffer<S>,
    /// The hook, with the program that makes each process's shares.
    global_sum: Option<(GlobalSum<'a, S>, Operand)>,
    /// The norms that have been enqueued and not read.
    norms: Cell,
}

impl<'a, S: Field> Scalars<'a, S> {
    pub fn new(queue: &'a Queue, count: Cell, global_sum: Option<GlobalSum<'a, S>>) -> Result<Self> {
        let mut cells = vec![S::ZERO; count as usize];
        (cells[ONE as usize], cells[EPSILON as usize]) = (S::ONE, S::narrow(S::TYPE.epsilon()));
        let shares = || {
            Program::upload(queue, |p| {
                (0..MOST_NORMS).map(|i| (NORMS + i, SHARES + i)).fold(p, |p, (sum, own)| {
                    p.set(TEMPORARY, ZERO)
                        .when(sum, |p| p.divide(TEMPORARY, own, sum))
                        .multiply(own, TEMPORARY, TEMPORARY)
                })
            })
        };
        let global_sum = global_sum.map(|hook| shares().map(|program| (hook, program))).transpose()?;
        Ok(Self { queue, cells: queue.upload(&cells)?, global_sum, norms: 0 })
    }

    pub fn cells(&self) -> &Buffer<S> {
        &self.cells
    }

    pub fn get(&self, cell: Cell) -> Result<VecView<'_, S>> {
        self.cells.view(VecLayout::dense(1).offset(cell.into()))
    }

    pub fn factor(&self, cell: Cell) -> Result<Factor> {
        Ok(Factor::Device(self.get(cell)?.erase().operand))
    }

    /// A vector of `len` ones.
    pub fn ones(&self, len: u64) -> Result<Operand> {
        Ok(self.cells.view(VecLayout::strided(len, 0).offset(ONE.into()))?.erase().operand)
    }

    pub fn set(&mut self, cell: Cell, value: f64) -> Result<()> {
        self.queue.write(self.cells.view_mut(VecLayout::dense(1).offset(cell.into()))?, &[S::narrow(value)])
    }

    pub fn run(&self, program: &Operand) -> Result<()> {
        self.queue.submit(&[Op::Arithmetic(Arithmetic { cells: self.cells.whole(), program: program.clone() })])
    }

    /// The inner products of a batch, over every process, into the cells from `first` on.
    pub fn dots(&mut self, first: Cell, x: VecView<S>, y: VecView<S>) -> Result<()> {
        let layout = VecLayout::dense(x.batch_count()).offset(first.into());
        self.queue.dotc(x, y, self.cells.view_mut(layout)?)?;
        self.sum(layout)
    }

    fn sum(&mut self, layout: VecLayout) -> Result<()> {
        self.global_sum.as_mut().map_or(Ok(()), |(sum, _)| sum(self.queue, self.cells.view_mut(layout)?))
    }

    /// Enqueues the norm of x, for [`norms`](Self::norms) to read.
    pub fn measure(&mut self, x: VecView<S>) -> Result<()> {
        debug_assert!(self.norms < MOST_NORMS);
        // A norm is real, and goes into a cell's real part.
        let (parts, cell) = (S::TYPE.size() / S::TYPE.real().size(), u64::from(NORMS + self.norms));
        let mut reals = Buffer::<S::Real>::new(self.cells.memory.clone(), self.cells.device, self.cells.len() * parts);
        self.norms += 1;
        self.queue.nrm2(x, reals.view_mut(VecLayout::dense(1).offset(cell * parts))?)
    }

    /// The norms that were measured since the last call, over every process, and then zeros.
    pub async fn norms<const N: usize>(&mut self) -> Result<[f64; N]> {
        let count = std::mem::take(&mut self.norms);
        let [norms, shares] = [NORMS, SHARES].map(|first| VecLayout::dense(count.into()).offset(first.into()));
        if let Some(program) = self.global_sum.as_ref().map(|(_, program)| program.clone()) {
            // Squares of the parts' norms could overflow or vanish, but not once they are divided by the parts' sum.
            let [from, to] = [self.cells.view(norms)?, self.cells.view(shares)?].map(|cells| cells.erase().operand);
            self.queue.copy_bits(&from, &to)?;
            self.sum(norms)?;
            self.run(&program)?;
            self.sum(shares)?;
        }
        let cells = self.read().await?;
        let norm = |i: usize| match cells[NORMS as usize + i] {
            sum if sum.is_finite() && self.global_sum.is_some() => sum * cells[SHARES as usize + i].sqrt(),
            norm => norm,
        };
        Ok(std::array::from_fn(|i| if i < count as usize { norm(i) } else { 0.0 }))
    }

    pub async fn look(&mut self) -> Result<Look> {
        let cells = self.read().await?;
        let [running, steps, reached, start] = [RUNNING, STEPS, REACHED, START].map(|cell| cells[cell as usize]);
        let history = std::array::from_fn(|i| cells[HISTORY as usize + i] / start);
        Ok(Look { running: running == 1.0, steps: steps as u64, reached: reached == 1.0, history })
    }

    /// The magnitude of one cell that a dot has written.
    pub async fn magnitude(&mut self, cell: Cell) -> Result<f64> {
        let value = self.queue.read(self.get(cell)?);
        pause().await;
        Ok(value.await?[0].widen().norm())
    }

    async fn read(&mut self) -> Result<Vec<f64>> {
        let cells = self.queue.read(self.cells.view(VecLayout::dense(SQUARE.into()))?);
        // Even if the device is never behind, a timeout must be able to end a long solve.
        pause().await;
        Ok(cells.await?.into_iter().map(|cell| cell.widen().re).collect())
    }
}
