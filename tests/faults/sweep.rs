//! Runs the workload again and again, with one function of the driver failing at a later call each time.

use libtest_mimic::Failed;
use wavelin::{Device, Error, ErrorKind, Selector};

use crate::injector::{Fault, Injector};
use crate::workload::{STEPS, State};

#[derive(Clone, Copy)]
pub struct Sweep {
    pub injector: Injector,
    pub selector: Selector,
    pub function: &'static str,
    pub fault: Fault,
    /// The errors that it may cause.
    pub kinds: &'static [ErrorKind],
    /// From one call's number to the next that is tried.
    pub next: fn(i64) -> i64,
}

/// What is seen before each step and after the last, when nothing fails.
fn reference(selector: Selector) -> wavelin::Result<Vec<Vec<f32>>> {
    let (device, mut state, mut seen) = (Device::open_with(selector).wait()?, State::default(), vec![Vec::new()]);
    for (_, step) in STEPS {
        step(&mut state, device.queue())?;
        seen.push(state.observe(&device)?);
    }
    Ok(seen)
}

impl Sweep {
    pub fn run(self) -> Result<(), Failed> {
        let (seen, before, mut call) = (reference(self.selector)?, self.injector.live(), 0);
        loop {
            self.injector.arm(self.function, call as _, self.fault);
            let outcome = self.once(&seen);
            let was_met = self.injector.lift();
            outcome.map_err(|why| format!("with call {call} failing: {}", why.message().unwrap_or_default()))?;
            assert_eq!(self.injector.live(), before, "leaked with call {call} failing");
            if !was_met {
                assert!(call > 0, "the workload never calls it");
                return Ok(());
            }
            call = (self.next)(call);
        }
    }

    fn once(self, seen: &[Vec<f32>]) -> Result<(), Failed> {
        let device = match Device::open_with(self.selector).wait() {
            Ok(device) => device,
            Err(error) => return self.expect(&error, &[ErrorKind::NoDevice]),
        };
        let (q, mut state) = (device.queue(), State::default());
        for ((name, step), before) in STEPS.iter().zip(seen) {
            let Err(error) = step(&mut state, q) else { continue };
            self.expect(&error, self.kinds)?;
            if error.kind() == ErrorKind::DeviceLost {
                let later = [state.observe(&device).map(drop), step(&mut state, q), q.flush(), q.finish().wait()];
                let kinds = later.map(|result| result.map_err(|error| error.kind()));
                assert_eq!(kinds, [Err(ErrorKind::DeviceLost); 4], "after {name} gave: {error}");
                return Ok(());
            }
            assert_eq!(&state.observe(&device)?, before, "{name} changed something, and gave: {error}");
            step(&mut state, q).map_err(|again| format!("{name} gave `{error}`, and then: {again}"))?;
        }
        self.injector.lift();
        assert_eq!(Some(&state.observe(&device)?), seen.last());
        Ok(())
    }

    fn expect(self, error: &Error, kinds: &[ErrorKind]) -> Result<(), Failed> {
        match self.injector.lift() && kinds.contains(&error.kind()) {
            true => Ok(()),
            false => Err(format!("{:?} was not due: {error}", error.kind()).into()),
        }
    }
}
