//! Conformance cases as tests.

use std::env;
use std::sync::{Arc, mpsc};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use wavelin::__private::suite::{self, Case, Coverage, Fault};
use wavelin::{Device, ElementType};

/// Parts of the reasons for which a case is skipped.
pub const NO_HARDWARE: &str = "runs on a hardware GPU only";
pub const NO_F64: &str = "this device has no f64";
pub const NO_C64: &str = "this device has no c64";

pub fn is_set(switch: &str) -> bool {
    env::var_os(switch).is_some_and(|value| !value.is_empty() && value != "0")
}

/// Whether `WAVELIN_TEST_ALL` asks for every case, in place of a sample.
pub fn is_exhaustive() -> bool {
    is_set("WAVELIN_TEST_ALL")
}

/// A layer that cannot run: a counted skip, but a failure in CI.
pub fn absent(name: &str, why: String) -> Trial {
    Trial::ignorable_test(format!("{name}/every-case"), move || match env::var_os("CI") {
        Some(_) => Err(why.into()),
        None => Ok(Completion::ignored_with(why)),
    })
}

/// What a layer's device is known to be. The test says so, since the device's own word is under test.
#[derive(Clone, Copy)]
pub struct Layer {
    pub name: &'static str,
    /// A case that is skipped for any other reason fails.
    pub skips: &'static [&'static str],
    /// If it offers one of these, the layer is not testing what it is there for.
    pub lacks: &'static [ElementType],
    /// For a layer that repeats another: parts of the names of the cases that can differ, to which its sample keeps.
    pub differs_in: Option<&'static [&'static str]>,
}

impl Layer {
    /// A sample of `cases`, with a last test that it left out no variant and no option.
    pub fn sample(self, args: &Arguments, device: &Device, mut cases: Vec<Case>) -> Vec<Trial> {
        if let Some(parts) = self.differs_in {
            cases.retain(|case| parts.iter().any(|part| case.id().contains(part)));
        }
        let coverage = Arc::new(Coverage::default());
        cases.iter().for_each(|case| coverage.expect(case.options()));
        let cases = suite::thinned(cases);
        for part in self.differs_in.unwrap_or_default() {
            assert!(cases.iter().any(|case| case.id().contains(part)), "no sampled case has `{part}` in its name");
        }
        // Nothing is sent. Each case holds a sender, so the channel closes when the last has ended.
        let (running, ended) = mpsc::channel::<()>();
        let mut trials = self.trials(device, cases, &coverage, running);
        let (device, is_whole) = (device.clone(), !trials.iter().any(|trial| args.is_filtered_out(trial)));
        trials.push(Trial::ignorable_test(format!("{}/coverage", self.name), move || {
            if !is_whole {
                return Ok(Completion::ignored_with("a filter left cases out"));
            }
            let _ = ended.recv();
            match coverage.gaps(&device) {
                gaps if gaps.is_empty() => Ok(Completion::Completed),
                gaps => Err(format!("no case passed with: {}", gaps.join("; ")).into()),
            }
        }));
        trials
    }

    /// Each of `cases`, by every algorithm.
    pub fn all(self, device: &Device, cases: Vec<Case>) -> Vec<Trial> {
        self.trials(device, cases, &Arc::default(), ())
    }

    /// Each test drops its clone of `held` when it ends.
    fn trials(
        self,
        device: &Device,
        cases: Vec<Case>,
        coverage: &Arc<Coverage>,
        held: impl Clone + Send + 'static,
    ) -> Vec<Trial> {
        let trial = |case: Case| {
            let (device, coverage, held) = (device.clone(), Arc::clone(coverage), held.clone());
            Trial::ignorable_test(format!("{}/{}", self.name, case.id()), move || {
                let _held = held;
                self.run(&case, &device, &coverage)
            })
        };
        let mut trials: Vec<_> = cases.into_iter().map(trial).collect();
        trials.extend(self.lacks.iter().map(|ty| {
            let is_offered = device.info().types.contains(ty);
            Trial::test(format!("{}/lacks-{ty}", self.name), move || match is_offered {
                true => Err(format!("{ty} is offered").into()),
                false => Ok(()),
            })
        }));
        trials
    }

    fn run(self, case: &Case, device: &Device, coverage: &Coverage) -> Result<Completion, Failed> {
        match pollster::block_on(case.run_into(device, 0, coverage)) {
            Ok(()) => Ok(Completion::Completed),
            Err(Fault::Unsupported(why)) if self.skips.iter().any(|reason| why.contains(reason)) => {
                coverage.settle(case.options());
                Ok(Completion::ignored_with(why))
            }
            Err(Fault::Unsupported(why)) => Err(format!("this layer must run the case, but {why}").into()),
            Err(fault) => Err(fault.into()),
        }
    }
}
