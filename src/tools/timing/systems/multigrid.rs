//! Whole solves by CG with multigrid or its rivals, from a matrix on the device for which nothing has been worked out yet.

use std::time::{Duration, Instant};

use super::arrays::CsrArrays;
use super::setup::OnDevice;
use crate::tools::suite::meter::peak_memory;
use crate::tools::suite::oracle::precise_residual;
use crate::tools::suite::{Checked, Fault, Model};
use crate::{Csr, Device, HostCsr, Ic0, Krylov, Operator, Queue, RowOrder};

/// A model problem's matrix and vectors.
pub struct MultigridInput {
    model: Model,
    arrays: CsrArrays,
    host: HostCsr<f64>,
    b: Vec<f64>,
}

/// A solve whose residual has been confirmed on the host.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Solved {
    pub steps: u64,
    pub residual: f64,
    /// Those before the first step, and those in all.
    pub seconds: [f64; 2],
}

impl MultigridInput {
    const RTOL: f64 = 1e-8;

    /// Generates the matrix.
    pub fn new(model: Model) -> Checked<Self> {
        let (offsets, columns, values) = model.problem.arrays(model.sides);
        let arrays = CsrArrays { offsets, columns, values };
        Ok(Self { model, host: arrays.host()?, b: vec![1.0; arrays.order()], arrays })
    }

    /// The median of several solves with multigrid, after one that warms up.
    pub fn measure(&self, device: &Device, duration: Duration) -> Checked<Solved> {
        let modes = device.queue().upload(&self.model.modes())?;
        self.median(device.queue(), duration, |q, a| pollster::block_on(self.model.set_up(q, a, &modes)).map(Some))
    }

    /// The same with no preconditioner.
    pub fn measure_plain(&self, device: &Device, duration: Duration) -> Checked<Solved> {
        self.median(device.queue(), duration, |_, _| Ok(None::<Csr<f64>>))
    }

    /// The same with IC(0), whose set-up includes the analysis of the pattern.
    pub fn measure_ic0(&self, device: &Device, duration: Duration, order: RowOrder) -> Checked<Solved> {
        self.median(device.queue(), duration, |q, a| Ic0::options().order(order).factor(q, a).wait().map(Some))
    }

    /// The hierarchy's rows at each level and its complexity, and the peak of its set-up's memory over that of A.
    pub fn sizes(&self, device: &Device) -> Checked<(Vec<u64>, f64, f64)> {
        let set_up = async |q: &Queue, a: &Csr<f64>| self.model.set_up(q, a, &q.upload(&self.model.modes())?).await;
        let (amg, peak) = pollster::block_on(peak_memory(device, &self.host, set_up))?;
        Ok(amg.map(|amg| (amg.levels().iter().map(|level| level.nrows).collect(), amg.complexity(), peak))?)
    }

    fn median<P: Operator<f64>>(
        &self,
        q: &Queue,
        duration: Duration,
        set_up: impl Fn(&Queue, &Csr<f64>) -> crate::Result<Option<P>>,
    ) -> Checked<Solved> {
        let (given, mut x) = (OnDevice::new(q, &self.arrays, &self.b)?, q.zeros(self.host.nrows())?);
        let (mut runs, began) = (Vec::new(), Instant::now());
        // The first half of the runs only warm up.
        while runs.len() < 6 || began.elapsed() < duration {
            let a = given.matrix(q)?;
            q.fill(&mut x, 0.0)?;
            q.finish().wait()?;
            let start = Instant::now();
            let preconditioner = set_up(q, &a)?;
            q.finish().wait()?;
            let setting_up = start.elapsed();
            let krylov =
                preconditioner.iter().fold(Krylov::cg(&a).rtol(Self::RTOL), |krylov, it| krylov.preconditioner(it));
            let steps = krylov.solve(q, &given.b, &mut x).wait()?.iterations;
            q.finish().wait()?;
            runs.push((start.elapsed(), setting_up, steps));
        }
        let mut runs = runs.split_off(runs.len() / 2);
        runs.sort();
        let (in_all, setting_up, steps) = runs[runs.len() / 2];
        match precise_residual(&self.host, &self.b, &q.read(&x).wait()?) {
            residual @ ..=Self::RTOL => {
                Ok(Solved { steps, residual, seconds: [setting_up, in_all].map(|it| it.as_secs_f64()) })
            }
            residual => Err(Fault::Failed(format!("the relative residual is {residual:e}, not {:e}", Self::RTOL))),
        }
    }
}

#[test]
fn multigrid_takes_the_fewest_steps_and_plain_cg_the_most() -> Checked {
    let device = Device::open_with(crate::Selector::Cpu).wait()?;
    let input = MultigridInput::new(Model::new(crate::tools::suite::problems::Problem::Poisson, &[48; 2], 20))?;
    let (ours, plain) = (input.measure(&device, Duration::ZERO)?, input.measure_plain(&device, Duration::ZERO)?);
    assert!(4 * ours.steps < plain.steps && ours.seconds[0] < ours.seconds[1], "{ours:?} and {plain:?}");
    let [given, coloured] =
        [RowOrder::Given, RowOrder::Multicolour].map(|order| input.measure_ic0(&device, Duration::ZERO, order));
    let steps = [ours, given?, coloured?, plain].map(|solved| solved.steps);
    assert!(steps.is_sorted_by(|x, y| x < y), "{steps:?}");
    let (rows, complexity, peak) = input.sizes(&device)?;
    assert!(rows[0] == 48 * 48 && complexity > 1.0 && peak > complexity - 1.0);
    Ok(())
}
