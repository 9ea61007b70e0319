//! What is timed. Both sides get the same input, and each side's result is checked before its time counts.

use std::time::Duration;

use bytemuck::cast_slice;
use wavelin::__private::timing::{GemmInput, GemmShape, laplacian, time};
use wavelin::{Device, HostCsr, IndexBase, Krylov};

use crate::Outcome;
use crate::peer::Peer;

const RTOL: f64 = 1e-8;

pub struct Bench {
    pub device: Device,
    pub peer: Option<Peer>,
    pub duration: Duration,
}

/// Seconds for the same work.
pub struct Times {
    pub work: String,
    pub ours: f64,
    pub peer: Option<f64>,
}

impl Times {
    /// Above 1, wavelin is faster.
    pub fn ratio(&self) -> Option<f64> {
        self.peer.map(|peer| peer / self.ours)
    }
}

/// A name, and the timings of which the worst counts.
type Case = (&'static str, fn(&Bench) -> Outcome<Vec<Times>>);

pub const CASES: [Case; 4] = [
    ("cpu-gemm-f32", |bench| Ok(vec![bench.gemm(GemmShape::new(1024, 1024, 1024), bench.peer.as_ref())?])),
    ("cpu-gemm-row", |bench| rows(1).map(|shape| bench.gemm(shape, bench.peer.as_ref())).collect()),
    ("cpu-row-to-twelve", |bench| {
        rows(1).zip(rows(12)).map(|(one, twelve)| bench.row_to_twelve(one, twelve)).collect()
    }),
    ("cpu-cg", |bench| [&[256; 2][..], &[64; 3]].into_iter().map(|sides| bench.cg(sides)).collect()),
];

/// With each layout of B.
fn rows(m: u64) -> impl Iterator<Item = GemmShape> {
    [false, true].into_iter().map(move |trans_b| GemmShape { trans_b, ..GemmShape::new(m, 4096, 4096) })
}

impl Bench {
    fn gemm(&self, shape: GemmShape, peer: Option<&Peer>) -> Outcome<Times> {
        let (input, q) = (GemmInput::<f32>::new(shape, &self.device)?, self.device.queue());
        let (a, b, mut d) = input.upload(&self.device)?.remove(0);
        // `GemmInput::measure` would judge the result meanwhile, on the cores that are being timed.
        let call = |_| input.gemm(&a, &b)?.run(q, d.view_mut(input.d.matrices())?);
        let ours = time(self.duration, call, || q.finish().wait())?;
        input.judge(q.read(&d).wait()?, false).map_err(|why| format!("wavelin's product is wrong: {why:?}"))?;

        let (GemmShape { m, n, k, .. }, order) = (shape, if shape.trans_b { "cols" } else { "rows" });
        let theirs = |peer: &Peer| -> Outcome<f64> {
            let arrays = [("a", cast_slice(&input.a.data)), ("b", cast_slice(&input.b.data))];
            let arguments = [m.to_string(), n.to_string(), k.to_string(), order.into()];
            let (seconds, d) = peer.time("gemm", &arrays, self.duration, &arguments)?;
            input.judge(d, false).map_err(|why| format!("NumPy's product is wrong: {why:?}"))?;
            Ok(seconds)
        };
        Ok(Times { work: format!("{m}x{n}x{k}, B by {order}"), ours, peer: peer.map(theirs).transpose()? })
    }

    /// The peer here is wavelin's own product of twelve rows.
    fn row_to_twelve(&self, one: GemmShape, twelve: GemmShape) -> Outcome<Times> {
        Ok(Times { peer: Some(self.gemm(twelve, None)?.ours), ..self.gemm(one, None)? })
    }

    /// A whole solve of Poisson's equation on a grid, from zero and with no preconditioner.
    fn cg(&self, sides: &[u64]) -> Outcome<Times> {
        let lower = laplacian::<f64>(sides)?;
        let upper = lower.triplets().filter(|(row, col, _)| row != col).map(|(row, col, value)| (col, row, value));
        let (rows, cols, values): (Vec<i32>, Vec<i32>, Vec<f64>) =
            lower.triplets().chain(upper).map(|(row, col, value)| (row as i32, col as i32, value)).collect();
        let (n, mut rng) = (lower.nrows(), fastrand::Rng::with_seed(1));
        let b = Vec::from_iter((0..n).map(|_| 2.0 * rng.f64() - 1.0));
        let judge = |who: &str, x: Vec<f64>| -> Outcome {
            let mut residual = b.clone();
            (0..values.len()).for_each(|i| residual[rows[i] as usize] -= values[i] * x[cols[i] as usize]);
            let [residual, b] = [&residual, &b].map(|vector| vector.iter().map(|x| x * x).sum::<f64>().sqrt());
            // SciPy stops on a residual that it has updated, which drifts a little from the true one.
            let is_solved = residual <= 1.01 * RTOL * b;
            if is_solved { Ok(()) } else { Err(format!("{who} left a relative residual of {:e}", residual / b).into()) }
        };

        let q = self.device.queue();
        let a = HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
        let (on_device, mut x) = (q.upload(&b)?, q.zeros(n)?);
        let solve = |_| {
            q.fill(&mut x, 0.0)?;
            Krylov::cg(&a).rtol(RTOL).max_iterations(10 * n).solve(q, &on_device, &mut x).wait().map(drop)
        };
        let ours = time(self.duration, solve, || q.finish().wait())?;
        judge("wavelin", q.read(&x).wait()?)?;

        let theirs = |peer: &Peer| -> Outcome<f64> {
            let arrays = [
                ("rows", cast_slice(&rows)),
                ("cols", cast_slice(&cols)),
                ("values", cast_slice(&values)),
                ("b", cast_slice(&b)),
            ];
            let (seconds, x) = peer.time("cg", &arrays, self.duration, &[RTOL.to_string()])?;
            judge("SciPy", x).map(|()| seconds)
        };
        let work = format!("Poisson {}^{}", sides[0], sides.len());
        Ok(Times { work, ours, peer: self.peer.as_ref().map(theirs).transpose()? })
    }
}
