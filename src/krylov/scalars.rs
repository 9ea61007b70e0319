//! A solve's scalars, which live on the device in numbered cells.

use std::ops::Range;

use super::places::{MOST_MEASURES, Places};
use super::program::{Cell, ONE, Program, ZERO};
use crate::backend::patience::pause;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::VecLayout;
use crate::op::{Arithmetic, Factor, FusedDot, LONGEST_PRELUDE, Measure, Op, Operand, Prelude, Update, Vectors};
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::queue::Queue;
use crate::sparse::{Csr, Operator};

/// Numbers the named cells from `$first` on. `NAME[count]` takes that many.
macro_rules! cells {
    ($first:expr, $(#[$doc:meta])* $visibility:vis $name:ident $([$count:expr])?, $($rest:tt)*) => {
        $(#[$doc])* $visibility const $name: Cell = $first;
        cells!($name + [$($count,)? 1][0], $($rest)*);
    };
    ($first:expr,) => {};
}
pub(super) use cells;

/// The steps whose residuals the device remembers.
pub(super) const INTERVAL: Cell = 10;

/// Every workgroup of an update can afford to add up this many shares.
const SHORT_SUM: u64 = 16 * crate::op::GROUP;

/// The most norms that the host reads at once.
const MOST_NORMS: Cell = 9;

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
    /// Norms across processes. Each is the sum of the parts' norms times the root of a share.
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
    /// That of the right-hand side of an inner solve, which the host never sees.
    pub(super) SIZE,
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

/// A norm whose shares are on the device: which [`Measure`] and which of its lengths it is, and a power of two for it.
struct Norm {
    measure: u64,
    length: usize,
    exponent: i32,
}

impl Norm {
    /// From the shares of its measure. It has the range of the type.
    fn value<S: Field>(&self, shares: &[S]) -> f64 {
        let shares = shares
            .chunks(Measure::SHARE_LEN as usize)
            .map(|share| [0, 1].map(|i| share[2 * self.length + i].widen().re));
        let half = shares.clone().map(|[_, exponent]| exponent as i32).max().unwrap_or(0).div_euclid(2);
        let square: f64 = shares.map(|[mantissa, exponent]| libm::ldexp(mantissa, exponent as i32 - 2 * half)).sum();
        S::narrow(libm::ldexp(square.sqrt(), half + self.exponent)).widen().re
    }
}

/// Scalar work is put off until the next [`update`](Self::update), which does it on the way. That leaves the first
/// [`BANK`](crate::op::BANK) cells in the other of two banks, so anything else first settles them in their own place.
pub(super) struct Scalars<'a, S: Field> {
    pub queue: Queue,
    cells: Buffer<S>,
    places: Places,
    bank: usize,
    pending: Prelude,
    global_sum: Option<GlobalSum<'a, S>>,
    /// The norms that have been enqueued and not read.
    norms: Vec<Norm>,
}

impl<'a, S: Field> Scalars<'a, S> {
    pub fn new(queue: &Queue, cells: Buffer<S>, places: Places, global_sum: Option<GlobalSum<'a, S>>) -> Result<Self> {
        let mut start = vec![S::ZERO; places.banks[1] as usize];
        (start[ONE as usize], start[EPSILON as usize]) = (S::ONE, S::narrow(S::TYPE.epsilon()));
        queue.backend().write(&cells.memory, 0, bytemuck::cast_slice(&start))?;
        Ok(Self {
            queue: queue.detached(),
            cells,
            places,
            bank: 0,
            pending: Prelude::default(),
            global_sum,
            norms: Vec::new(),
        })
    }

    pub fn is_shared(&self) -> bool {
        self.global_sum.is_some()
    }

    /// Runs a short program on the first [`BANK`](crate::op::BANK) cells, before anything that is enqueued later.
    pub fn then(&mut self, write: impl FnOnce(&mut Program) -> &mut Program) -> Result<()> {
        let mut program = Program::default();
        write(&mut program);
        debug_assert!(program.0.len() <= LONGEST_PRELUDE);
        if self.pending.program.len() + program.0.len() > LONGEST_PRELUDE {
            self.settle()?;
        }
        self.pending.program.append(&mut program.0);
        Ok(())
    }

    /// One workgroup that does what is pending, and leaves the cells in the first bank.
    fn settling(&mut self) -> Op {
        let (from, prelude) = (self.places.banks[std::mem::take(&mut self.bank)], std::mem::take(&mut self.pending));
        let scalars = self.cells.memory.clone();
        Op::Update(Box::new(Update {
            ty: S::TYPE,
            scalars,
            from,
            to: Some(0),
            prelude,
            vectors: None,
            shares: None,
            groups: 1,
        }))
    }

    pub fn settle(&mut self) -> Result<()> {
        if self.bank == 0 && self.pending.program.is_empty() && self.pending.sums == [None, None] {
            return Ok(());
        }
        let op = self.settling();
        self.queue.submit(&[op])
    }

    /// Enqueues an update, whose two dots go over every process into these cells.
    pub fn update(&mut self, vectors: Vectors, dots: [Option<Cell>; 2]) -> Result<()> {
        let is_long = self.pending.sums.iter().flatten().any(|(_, shares)| shares.end - shares.start > SHORT_SUM);
        let mut ops = Vec::from_iter(is_long.then(|| self.settling()));
        let (from, bank, mut prelude) =
            (self.places.banks[self.bank], 1 - self.bank, Some(std::mem::take(&mut self.pending)));
        let (to, first) = (self.places.banks[bank], self.places.update_shares(bank));
        for (rows, shares) in self.places.pieces() {
            let cut = |vector: &Option<Operand>| vector.as_ref().map(|vector| vector.rows(rows.clone()));
            let [x, u, v, w] = [&vectors.x, &vectors.u, &vectors.v, &vectors.w].map(cut);
            ops.push(Op::Update(Box::new(Update {
                ty: S::TYPE,
                scalars: self.cells.memory.clone(),
                // Later pieces find the scalars worked out.
                from: if prelude.is_some() { from } else { to },
                to: prelude.is_some().then_some(to),
                prelude: prelude.take().unwrap_or_default(),
                vectors: Some(Vectors { y: vectors.y.rows(rows), x, u, v, w, ..vectors }),
                shares: (dots != [None, None]).then(|| first.clone().map(|all| all.start + shares.start)),
                groups: shares.end - shares.start,
            })));
        }
        self.bank = bank;
        self.queue.submit(&ops)?;
        let [square, dot] = first;
        self.expect([dots[0].zip(Some(square)), dots[1].zip(Some(dot))])
    }

    /// `xᴴy` of two of the solve's own vectors.
    pub fn dot(&mut self, cell: Cell, x: VecView<S>, y: VecView<S>) -> Result<()> {
        self.update(Vectors { w: Some(operand(x)), ..Vectors::on(operand(y)) }, [None, Some(cell)])
    }

    /// Whether `multiply_and_dot` takes this matrix. An operator of the caller's may show another one each time.
    pub fn has_room_for(&self, matrix: &Csr<S>) -> bool {
        let (shares, len) = (&self.places.product_shares, self.places.len);
        matrix.dot_shares(&self.queue) == Some(shares.end - shares.start)
            && (matrix.structure.device, matrix.shape()) == (self.queue.id, (len, len))
    }

    /// `y = alpha A x` and `withᴴy` in one pass.
    pub fn multiply_and_dot(
        &mut self,
        matrix: &Csr<S>,
        alpha: f64,
        vectors: [Operand; 2],
        (cell, with): (Cell, Operand),
    ) -> Result<()> {
        if !self.pending.program.is_empty() || self.pending.sums != [None, None] {
            self.settle()?;
        }
        let (memory, shares) = (self.cells.memory.clone(), self.places.product_shares.clone());
        matrix.multiply_with_dot(&self.queue, alpha, vectors, memory, FusedDot { with, first: shares.start })?;
        self.expect([Some((cell, shares)), None])
    }

    /// Notes the shares that were just enqueued. Other processes need their sums at once.
    fn expect(&mut self, sums: [Option<(Cell, Range<u64>)>; 2]) -> Result<()> {
        self.pending.sums = sums.clone();
        for (cell, _) in sums.into_iter().flatten().filter(|_| self.is_shared()).collect::<Vec<_>>() {
            self.settle()?;
            self.sum(VecLayout::dense(1).offset(cell.into()))?;
        }
        Ok(())
    }

    /// They must be settled.
    pub fn cells(&self) -> &Buffer<S> {
        debug_assert!(self.bank == 0 && self.pending.program.is_empty());
        &self.cells
    }

    pub fn get(&self, cell: Cell) -> Result<VecView<'_, S>> {
        self.cells().view(VecLayout::dense(1).offset(cell.into()))
    }

    pub fn factor(&self, cell: Cell) -> Result<Factor> {
        Ok(Factor::Device(self.get(cell)?.erase().operand))
    }

    /// A vector of `len` ones.
    pub fn ones(&self, len: u64) -> Result<Operand> {
        self.repeated(ONE, len)
    }

    /// A vector that has one cell in every place. The cell must be settled, or a constant.
    pub fn repeated(&self, cell: Cell, len: u64) -> Result<Operand> {
        Ok(self.cells.view(VecLayout::strided(len, 0).offset(cell.into()))?.erase().operand)
    }

    /// Makes [`SIZE`] the sum, over every process, of the largest part of an element of x.
    pub fn find_size(&mut self, x: VecView<S>) -> Result<()> {
        self.settle()?;
        let parts = S::TYPE.size() / S::TYPE.real().size();
        let reals = Buffer::<S::Real>::new(self.cells.memory.clone(), self.queue.id, parts * self.cells.len());
        self.queue.largest_part(x, reals.view(VecLayout::dense(1).offset(parts * u64::from(SIZE)))?)?;
        self.sum(VecLayout::dense(1).offset(SIZE.into()))
    }

    pub fn set(&mut self, cell: Cell, value: f64) -> Result<()> {
        self.settle()?;
        self.queue.fill(self.cells.view_mut(VecLayout::dense(1).offset(cell.into()))?, S::narrow(value))
    }

    /// Runs a program of any length on any cells.
    pub fn run(&mut self, program: &Operand) -> Result<()> {
        self.settle()?;
        self.queue.submit(&[Op::Arithmetic(Arithmetic { cells: self.cells.whole(), program: program.clone() })])
    }

    /// The inner products of a batch, over every process, into the cells from `first` on.
    pub fn dots(&mut self, first: Cell, x: VecView<S>, y: VecView<S>) -> Result<()> {
        let layout = VecLayout::dense(x.batch_count()).offset(first.into());
        self.settle()?;
        self.queue.dotc(x, y, self.cells.view_mut(layout)?)?;
        self.sum(layout)
    }

    fn sum(&mut self, layout: VecLayout) -> Result<()> {
        self.global_sum.as_mut().map_or(Ok(()), |sum| sum(&self.queue, self.cells.view_mut(layout)?))
    }

    /// Enqueues the norm of x, for [`norms`](Self::norms) to read.
    pub fn measure(&mut self, x: VecView<S>) -> Result<()> {
        self.measure_scaled(x, [None, None], &[0])
    }

    /// The same for `x * above` and, given a second exponent, for `x * above / below`, each times its power of two.
    pub fn measure_scaled(
        &mut self,
        x: VecView<S>,
        [above, below]: [Option<&Buffer<S>>; 2],
        exponents: &[i32],
    ) -> Result<()> {
        let measure = self.norms.last().map_or(0, |last| last.measure + 1);
        debug_assert!(measure < MOST_MEASURES);
        let piece = |(rows, groups): (Range<u64>, Range<u64>)| {
            let [above, below] = [above, below].map(|vector| vector.map(|vector| vector.whole().rows(rows.clone())));
            let (shares, first) = (
                self.cells.memory.clone(),
                self.places.measure_shares(measure).start + Measure::SHARE_LEN * groups.start,
            );
            Op::Measure(Measure {
                x: operand(x).rows(rows),
                above,
                below,
                shares,
                first,
                groups: groups.end - groups.start,
            })
        };
        self.queue.submit(&Vec::from_iter(self.places.pieces().map(piece)))?;
        self.norms.extend(exponents.iter().enumerate().map(|(length, &exponent)| Norm { measure, length, exponent }));
        Ok(())
    }

    /// The norms that were measured since the last call, over every process, and then zeros.
    pub async fn norms<const N: usize>(&mut self) -> Result<[f64; N]> {
        let (wanted, first) = (std::mem::take(&mut self.norms), self.places.measure_shares(0));
        let all = first.start..self.places.measure_shares(wanted.last().map_or(0, |last| last.measure)).end;
        let shares = self.queue.read(self.cells.slice(all)?);
        pause().await;
        let (shares, each) = (shares.await?, (first.end - first.start) as usize);
        let mut norms = Vec::from_iter(wanted.iter().map(|it| it.value(&shares[it.measure as usize * each..][..each])));
        if self.is_shared() {
            norms = self.over_processes(&norms).await?;
        }
        Ok(std::array::from_fn(|i| norms.get(i).copied().unwrap_or(0.0)))
    }

    /// Squares of the parts' norms could overflow or vanish, but not once they are divided by the parts' sum.
    async fn over_processes(&mut self, parts: &[f64]) -> Result<Vec<f64>> {
        let (count, own) = (parts.len() as Cell, Vec::from_iter(parts.iter().map(|&part| S::narrow(part))));
        let [norms, shares] = [NORMS, SHARES].map(|first| VecLayout::dense(count.into()).offset(first.into()));
        self.settle()?;
        [norms, shares].into_iter().try_for_each(|layout| self.queue.write(self.cells.view_mut(layout)?, &own))?;
        self.sum(norms)?;
        for (sum, own) in (0..count).map(|i| (NORMS + i, SHARES + i)) {
            self.then(|p| {
                p.set(TEMPORARY, ZERO).when(sum, |p| p.divide(TEMPORARY, own, sum)).multiply(own, TEMPORARY, TEMPORARY)
            })?;
        }
        self.settle()?;
        self.sum(shares)?;
        let cells = self.read().await?;
        let norm = |i: usize| match cells[NORMS as usize + i] {
            sum if sum.is_finite() => sum * cells[SHARES as usize + i].sqrt(),
            sum => sum,
        };
        Ok((0..parts.len()).map(norm).collect())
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
        self.settle()?;
        let cells = self.queue.read(self.cells.view(VecLayout::dense(SQUARE.into()))?);
        // Even if the device is never behind, a timeout must be able to end a long solve.
        pause().await;
        Ok(cells.await?.into_iter().map(|cell| cell.widen().re).collect())
    }
}
