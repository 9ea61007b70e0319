//! Where the right-hand sides and the solution are kept while a method runs.

use wavelin::{Buffer, Field, HostMatrix, Krylov, Queue, Refinement, Report};

use crate::Outcome;
use crate::system::System;

/// B and X in the type `S`, for a method that works in `W`.
pub trait Columns<S, W: Field> {
    /// Solves for one column from zero.
    fn solve(&mut self, column: u64, krylov: Krylov<W>) -> wavelin::Result<Report>;

    fn solution(&mut self) -> Outcome<HostMatrix<S>>;
}

pub struct OnDevice<'a, S: Field> {
    q: &'a Queue,
    system: &'a System<'a, S>,
    b: Buffer<S>,
    x: Buffer<S>,
}

impl<'a, S: Field> OnDevice<'a, S> {
    pub fn new(q: &'a Queue, system: &'a System<S>) -> wavelin::Result<Self> {
        let b = q.upload(system.rhs.values())?;
        Ok(Self { q, system, x: q.zeros(b.len())?, b })
    }
}

impl<S: Field> Columns<S, S> for OnDevice<'_, S> {
    fn solve(&mut self, column: u64, krylov: Krylov<S>) -> wavelin::Result<Report> {
        let layout = self.system.layout();
        let mut x = self.x.view_mut(layout)?.col(column)?;
        self.q.fill(&mut x, S::ZERO)?;
        krylov.solve(self.q, self.b.view(layout)?.col(column)?, x).wait()
    }

    fn solution(&mut self) -> Outcome<HostMatrix<S>> {
        self.system.solution(self.q, &self.x)
    }
}

/// On the host, in more precision than the device has.
pub struct Refined<'a, S: Field> {
    q: &'a Queue,
    refinement: &'a Refinement<S>,
    b: &'a HostMatrix<S>,
    x: Vec<S>,
}

impl<'a, S: Field> Refined<'a, S> {
    pub fn new(q: &'a Queue, refinement: &'a Refinement<S>, b: &'a HostMatrix<S>) -> Outcome<Self> {
        let mut x = Vec::new();
        x.try_reserve_exact(b.values().len()).map_err(|_| "the host cannot allocate the solution")?;
        x.resize(b.values().len(), S::ZERO);
        Ok(Self { q, refinement, b, x })
    }
}

impl<S: Field> Columns<S, S::Single> for Refined<'_, S> {
    fn solve(&mut self, column: u64, krylov: Krylov<S::Single>) -> wavelin::Result<Report> {
        let rows = (column * self.b.nrows()) as usize..((column + 1) * self.b.nrows()) as usize;
        let x = &mut self.x[rows.clone()];
        x.fill(S::ZERO);
        self.refinement.solve(self.q, krylov, &self.b.values()[rows], x).wait()
    }

    fn solution(&mut self) -> Outcome<HostMatrix<S>> {
        Ok(HostMatrix::from_col_major((self.b.nrows(), self.b.ncols()), std::mem::take(&mut self.x))?)
    }
}
