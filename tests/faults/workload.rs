//! One call of each kind. Most add to what is there, so one that takes effect twice, or by half, shows.

use wavelin::{
    Buffer, Csr, Device, F8E4M3, Gemm, HostCsr, Ilu0, IndexBase, Krylov, MatLayout, Queue, Recording, Result, Triangle,
    Triangular, TriangularPlan, VecLayout,
};

const DEEP: u64 = 1024;

#[derive(Default)]
pub struct State {
    input: Option<Buffer<f32>>,
    x: Option<Buffer<f32>>,
    amax: Option<Buffer<f32>>,
    matrix: Option<Csr<f32>>,
    plan: Option<TriangularPlan<f32>>,
    factor: Option<Ilu0<f32>>,
    recording: Option<Recording>,
    read: Vec<f32>,
}

fn it<T>(made: &mut Option<T>) -> &mut T {
    made.as_mut().expect("an earlier step made it")
}

pub type Step = fn(&mut State, &Queue) -> Result<()>;

pub const STEPS: &[(&str, Step)] = &[
    ("upload", |s, q| q.upload(&[1.0, 0.0, -1.0, 1.0].repeat(DEEP as usize)).map(|made| s.input = Some(made))),
    ("zeros", |s, q| q.zeros(4).map(|made| s.x = Some(made))),
    ("full", |s, q| q.full(1, 9.0).map(|made| s.amax = Some(made))),
    ("write", |s, q| q.write(it(&mut s.x), &[1.0, 2.0, 3.0, 4.0])),
    ("strided write", |s, q| q.write(it(&mut s.x).view_mut(VecLayout::strided(2, 2))?, &[8.0, 16.0])),
    ("gemm", |s, q| {
        let a = it(&mut s.input).view(MatLayout::row_major(2, 2 * DEEP))?;
        Gemm::new(a, a.t()).beta(1.0).amax(it(&mut s.amax)).run(q, it(&mut s.x).view_mut(MatLayout::row_major(2, 2))?)
    }),
    ("listed dot", |s, q| {
        let pairs = it(&mut s.input).batch(VecLayout::dense(8), &[4, 0])?;
        q.dot(&pairs, &pairs, it(&mut s.x).slice_mut(..2)?)
    }),
    ("quantize", |s, q| q.quantize::<F8E4M3>(&*it(&mut s.input)).map(drop)),
    ("csr", |s, q| {
        let values = [1.0, -1.0, 1.0, -1.0, 1.0, 1.0];
        let host = HostCsr::from_parts((4, 4), &[0, 1, 3, 5, 6], &[0, 0, 1, 1, 2, 3], &values, IndexBase::Zero)?;
        host.upload(q).map(|made| s.matrix = Some(made))
    }),
    ("analyze", |s, q| {
        Triangular::new(it(&mut s.matrix), Triangle::Lower).analyze(q).wait().map(|made| s.plan = Some(made))
    }),
    ("factor", |s, q| Ilu0::factor(q, it(&mut s.matrix)).wait().map(|made| s.factor = Some(made))),
    ("solve", |s, q| it(&mut s.plan).solve_in_place(q, 1.0, it(&mut s.x))),
    ("set_values", |s, q| it(&mut s.matrix).set_values(q, &q.full(6, 2.0)?)),
    ("update the plan", |s, q| it(&mut s.plan).update(q, it(&mut s.matrix)).wait()),
    ("update the factor", |s, q| it(&mut s.factor).update(q, it(&mut s.matrix)).wait()),
    ("iterate", |s, q| {
        // A solve that fails leaves its last iterate, so it gets an x of its own.
        let (mut x, b) = (q.zeros(4)?, it(&mut s.input).slice(..4)?);
        let solver = Krylov::cg(it(&mut s.matrix)).preconditioner(it(&mut s.factor)).max_iterations(1);
        solver.solve(q, b, &mut x).wait().and_then(|_| q.axpby(1.0, &x, 1.0, it(&mut s.x)))
    }),
    ("record", |s, q| {
        let x = it(&mut s.x);
        let calls = |q: &Queue| q.scale(2.0, &mut *x).and_then(|()| q.axpby(1.0, &q.upload(&[1f32; 4])?, 1.0, &mut *x));
        q.record(calls).map(|made| s.recording = Some(made))
    }),
    ("replay", |s, q| it(&mut s.recording).run(q)),
    // On HIP, this one builds a graph.
    ("replay again", |s, q| it(&mut s.recording).run(q)),
    ("read", |s, q| q.read(it(&mut s.x).slice(..)?.rev()).wait().map(|values| s.read = values)),
    ("finish", |_, q| q.flush().and_then(|()| q.finish().wait())),
];

impl State {
    /// All that a caller can see of it.
    pub fn observe(&self, device: &Device) -> Result<Vec<f32>> {
        let (q, mut seen) = (device.queue(), self.read.clone());
        let (ones, mut out) = (q.upload(&[1.0; 4])?, q.zeros(4)?);
        for buffer in self.x.iter().chain(&self.amax) {
            seen.extend(q.read(buffer).wait()?);
        }
        let operators: [Option<&dyn wavelin::Operator<f32>>; 3] = [
            self.matrix.as_ref().map(|it| it as _),
            self.plan.as_ref().map(|it| it as _),
            self.factor.as_ref().map(|it| it as _),
        ];
        for operator in operators.into_iter().flatten() {
            operator.apply(q, (&ones).into(), (&mut out).into())?;
            seen.extend(q.read(&out).wait()?);
        }
        Ok(seen)
    }
}
