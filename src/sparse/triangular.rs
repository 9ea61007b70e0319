//! Describing a triangular solve, and analysing it into a plan.

use super::csr::Csr;
use super::host::{HostCsr, IndexBase};
use super::plan::{Method, TriangularPlan};
use super::schedule::{Diagonal, Form, Triangle};
use crate::algorithm::Algorithm;
use crate::backend::{Engine, FastKernel, GROUP, Waiting};
use crate::device::Device;
use crate::element::{ElementType, Field};
use crate::error::{Result, error, require};
use crate::pending::Pending;
use crate::queue::Queue;

const WAIT_FREE: Algorithm = Algorithm { variant: "levels", engine: Engine::Baseline, parts: 1, workspace: 0 };
const WAITING: Algorithm = Algorithm { variant: "waiting", engine: Engine::Registers, parts: 1, workspace: 0 };

/// `op(A) X = alpha * B`, for one triangle of a square sparse A.
///
/// Analysis makes a [`TriangularPlan`], which then solves for any number of right-hand sides.
///
/// ```
/// use wavelin::{Device, HostCsr, IndexBase, Triangle, Triangular};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [2 0; 1 4]
/// let a = HostCsr::from_parts((2, 2), &[0, 1, 3], &[0, 0, 1], &[2.0f32, 1.0, 4.0], IndexBase::Zero)?;
/// let plan = Triangular::new(&a.upload(q)?, Triangle::Lower).analyze(q).wait()?;
///
/// let (b, mut x) = (q.upload(&[2.0, 13.0])?, q.zeros(2)?);
/// plan.solve(q, 1.0, &b, &mut x)?;
/// assert_eq!(q.read(&x).wait()?, [1.0, 3.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `analyze`"]
pub struct Triangular<'a, S: Field> {
    matrix: &'a Csr<S>,
    form: Form,
    pinned: Option<Algorithm>,
}

impl<'a, S: Field> Triangular<'a, S> {
    /// One triangle of `matrix`, with its stored diagonal. One LU matrix can serve both its solves.
    pub fn new(matrix: &'a Csr<S>, triangle: Triangle) -> Self {
        Self { matrix, form: Form { triangle, diagonal: Diagonal::NonUnit, transposed: false }, pinned: None }
    }

    /// Chooses the stored diagonal or a unit one.
    pub fn diagonal(self, diagonal: Diagonal) -> Self {
        Self { form: Form { diagonal, ..self.form }, ..self }
    }

    /// Sets `op(A)` to the triangle's transpose.
    pub fn transpose(self) -> Self {
        Self { form: Form { transposed: true, ..self.form }, ..self }
    }

    /// Sets `op(A)` to the triangle's conjugate transpose, which for a real type is its transpose.
    pub fn adjoint(self) -> Self {
        self.transpose()
    }

    /// Uses this algorithm and no other. All give the same bits.
    pub fn algorithm(self, algorithm: &Algorithm) -> Self {
        Self { pinned: Some(algorithm.clone()), ..self }
    }

    /// The algorithms that `device` offers, its default first. Never empty. They report no
    /// workspace, which depends on the number of right-hand sides and is the same for all.
    pub fn algorithms(&self, device: &Device) -> Vec<Algorithm> {
        match device.queue().backend().capabilities().waiting {
            Waiting::Absent => vec![WAIT_FREE],
            Waiting::Offered => vec![WAIT_FREE, WAITING],
            Waiting::Preferred => vec![WAITING, WAIT_FREE],
        }
    }

    /// Schedules the rows, copies the triangle's values into the plan, and checks the diagonal.
    ///
    /// # Errors
    /// `ZeroPivot` with the first row whose diagonal is missing or zero. `InvalidArgument` if the matrix
    /// is not square or is on another device. `Unsupported` for a type other than `f32`, past a
    /// device limit, or if the pinned algorithm cannot run here.
    pub fn analyze(&self, queue: &Queue) -> Pending<'static, TriangularPlan<S>> {
        Pending::start(|| {
            let (nrows, ncols) = (self.matrix.nrows(), self.matrix.ncols());
            require!(nrows == ncols, "triangular solve: the matrix is {nrows}x{ncols} but must be square");
            if S::TYPE != ElementType::F32 {
                return Err(error!(
                    Unsupported,
                    "triangular solve: the matrix is {}, but this version solves in f32 only",
                    S::TYPE
                ));
            }
            queue.check_owner("triangular solve: the matrix", self.matrix.values.device)?;
            let plan =
                self.method(queue).and_then(|method| TriangularPlan::build(queue, self.matrix, self.form, method));
            plan.map_err(|e| e.within("triangular solve"))
        })
    }

    fn method(&self, queue: &Queue) -> Result<Method> {
        let waiting = queue.backend().capabilities().waiting;
        let proven = || queue.proofs.passes(FastKernel::WaitingSolve, || prove(queue));
        Ok(match &self.pinned {
            None if waiting == Waiting::Preferred && proven()? => Method::WaitingUntilStall,
            None => Method::WaitFree,
            Some(pinned) if *pinned == WAIT_FREE => Method::WaitFree,
            Some(pinned) if *pinned == WAITING && waiting != Waiting::Absent && proven()? => Method::Waiting,
            Some(pinned) => {
                return Err(error!(Unsupported, "algorithm {pinned} cannot run on {}", queue.backend().info()));
            }
        })
    }
}

/// The known answer for the waiting kernel: chains within a subgroup and across workgroups, and a
/// last row that needs partial sums. Every value is a small integer.
fn prove(queue: &Queue) -> Result<bool> {
    const N: u64 = 3 * GROUP + 5;
    let mut entries: Vec<(u64, u64)> = (0..N).map(|row| (row, row)).collect();
    entries.extend((8..N - 1).map(|row| (row, row - 8)));
    entries.extend((0..N - 1).step_by(7).map(|col| (N - 1, col)));
    let values: Vec<f32> = entries.iter().map(|(row, col)| if row == col { 2.0 } else { -1.0 }).collect();
    let answer: Vec<f32> = (0..N).map(|row| (row % 13) as f32 - 6.0).collect();
    let mut b = vec![0.0; N as usize];
    entries.iter().zip(&values).for_each(|(&(row, col), value)| b[row as usize] += value * answer[col as usize]);

    let (rows, cols): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    let matrix = HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(queue)?;
    let form = Form { triangle: Triangle::Lower, diagonal: Diagonal::NonUnit, transposed: false };
    let plan = TriangularPlan::build(queue, &matrix, form, Method::Waiting)?.wait()?;
    let mut x = queue.full(N, f32::NAN)?;
    plan.solve(queue, 1.0, &queue.upload(&b)?, &mut x)?;
    // Division may be a few units off in the last place.
    Ok(queue.read(&x).wait()?.iter().zip(&answer).all(|(got, wanted)| (got - wanted).abs() < 1e-3))
}
