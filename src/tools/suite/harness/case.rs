//! One named check, and the options that it stands for.

use std::collections::HashSet;
use std::fmt::Debug;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::coverage::Coverage;
use super::trial::{Trial, no_more_are_barred};
use crate::tools::suite::checked::{Checked, Fault};
use crate::{Device, ElementType};

/// How much of the suite to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Every kernel variant and every known fault, on small inputs.
    Quick,
    /// Also every pair of options, and large inputs.
    Full,
}

type Running<'a> = std::pin::Pin<Box<dyn Future<Output = Checked> + 'a>>;

/// An async closure whose future is boxed, so that all cases have one type.
trait Steps: Send + Sync {
    fn start<'a>(&'a self, trial: &'a mut Trial<'_>) -> Running<'a>;
}

impl<F: AsyncFn(&mut Trial) -> Checked + Send + Sync> Steps for F {
    fn start<'a>(&'a self, trial: &'a mut Trial<'_>) -> Running<'a> {
        Box::pin(self(trial))
    }
}

/// One named check.
#[derive(Clone)]
pub struct Case {
    id: String,
    level: Level,
    steps: Arc<dyn Steps>,
    options: Vec<String>,
    /// Whether it runs every algorithm even among the [`thinned`] cases.
    is_for_variants: bool,
    is_thin: bool,
    trusts_gpu: bool,
}

impl Case {
    pub(crate) fn new(
        level: Level,
        id: impl Into<String>,
        steps: impl AsyncFn(&mut Trial) -> Checked + Send + Sync + 'static,
    ) -> Self {
        let (id, steps) = (id.into(), Arc::new(steps));
        Self { id, level, steps, options: Vec::new(), is_for_variants: false, is_thin: false, trusts_gpu: true }
    }

    pub(crate) fn quick(
        id: impl Into<String>,
        steps: impl AsyncFn(&mut Trial) -> Checked + Send + Sync + 'static,
    ) -> Self {
        Self::new(Level::Quick, id, steps)
    }

    /// Names an option that this case uses. One of the cases that name it is among the [`thinned`] ones.
    pub(crate) fn standing_for(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// As `standing_for`, with a type and the value of each option of the routine that the case's name starts with.
    /// A device may lack 64-bit floats, so a case on those stands for its type alone.
    pub(crate) fn covering(mut self, ty: ElementType, options: &[(&str, &dyn Debug)]) -> Self {
        let routine = self.id.split('/').next().unwrap_or_default();
        self.options.push(format!("{routine}: {ty}"));
        if ty.real() != ElementType::F64 {
            self.options.extend(options.iter().map(|(name, value)| format!("{routine}: {name} = {value:?}")));
        }
        self
    }

    pub(crate) fn with_every_algorithm(self) -> Self {
        Self { is_for_variants: true, ..self }
    }

    /// Leaves out the sizes for hardware, for a simulator that calls itself a GPU.
    #[must_use]
    pub fn without_hardware(self) -> Self {
        Self { trusts_gpu: false, ..self }
    }

    /// A name such as `gemm/f32/beta-zero-on-host`, the same for every seed.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The lowest level that has it.
    pub fn level(&self) -> Level {
        self.level
    }

    /// The options that it stands for, such as `gemm: batching = Listed`.
    pub fn options(&self) -> &[String] {
        &self.options
    }

    /// Runs the case. It also fails if a kernel is barred meanwhile. A failure says all that is needed to run it again.
    pub async fn run(&self, device: &Device, seed: u64) -> Checked {
        self.run_into(device, seed, &Coverage::default()).await
    }

    /// As [`run`](Self::run), noting in `coverage` what was offered and what ran.
    pub async fn run_into(&self, device: &Device, seed: u64, coverage: &Coverage) -> Checked {
        let own_seed = self.id.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let trial = Trial {
            device,
            q: device.queue(),
            rng: fastrand::Rng::with_seed(own_seed),
            on_hardware: self.trusts_gpu && device.info().is_gpu,
            is_thin: self.is_thin,
            coverage,
        };
        self.attempt(trial).await.map_err(|fault| fault.within(format_args!("seed {seed} on {}", device.info())))?;
        coverage.settle(&self.options);
        Ok(())
    }

    /// Runs the case as a part of another, on a device that stands in for that one's.
    pub(crate) async fn run_within(&self, outer: &mut Trial<'_>, device: &Device) -> Checked {
        self.attempt(Trial { device, q: device.queue(), rng: outer.rng.fork(), ..*outer }).await
    }

    async fn attempt(&self, mut trial: Trial<'_>) -> Checked {
        // Those barred earlier have failed the cases that were running then.
        let known = trial.q.self_tests.barred().len();
        let outcome = AssertUnwindSafe(self.steps.start(&mut trial)).catch_unwind().await;
        match outcome.unwrap_or_else(|_| Err(Fault::Failed("panicked".into()))) {
            failed @ Err(Fault::Failed(_)) => failed,
            other => no_more_are_barred(trial.device, known).and(other),
        }
    }
}

/// Few of these cases, which need few compiled kernels and still use each option and each variant that all of them do.
///
/// They are the quick cases that name no option, and the first case to name each option, with quick ones taken first.
/// Their products run on the baseline variant, except in the cases that are there for the other variants.
pub fn thinned(mut cases: Vec<Case>) -> Vec<Case> {
    cases.sort_by_key(|case| case.level);
    let mut named = HashSet::new();
    cases.retain(|case| {
        let before = named.len();
        named.extend(case.options.iter().cloned());
        named.len() > before || (case.options.is_empty() && case.level == Level::Quick)
    });
    cases.into_iter().map(|case| Case { is_thin: !case.is_for_variants, ..case }).collect()
}

#[cfg(test)]
mod tests {
    use pollster::block_on;

    use super::*;
    use crate::Selector;
    use crate::op::FastKernel;

    fn cpu() -> Device {
        Device::open_with(Selector::Cpu).wait().unwrap()
    }

    #[test]
    fn a_case_with_right_results_fails_if_it_bars_a_kernel() {
        let case = Case::quick("bars", async |trial| {
            trial
                .q
                .self_tests
                .passes(FastKernel::WaitingSolve(ElementType::F32), || Ok(crate::Pending::ready(Ok(false))))?;
            Ok(())
        });
        let outcome = block_on(case.run(&cpu(), 0));
        assert!(matches!(&outcome, Err(Fault::Failed(why)) if why.contains("trsm/waiting for f32")), "{outcome:?}");
    }

    #[test]
    fn an_option_is_a_gap_until_a_case_with_it_passes() {
        let all = vec![
            Case::new(Level::Full, "later", async |_| Ok(())).standing_for("first"),
            Case::quick("passes", async |_| Ok(())).standing_for("first"),
            Case::new(Level::Full, "skips", async |trial| trial.needs_hardware()).standing_for("second"),
            Case::new(Level::Full, "names nothing", async |_| Ok(())),
        ];
        let (device, coverage) = (cpu(), Coverage::default());
        all.iter().for_each(|case| coverage.expect(case.options()));
        assert_eq!(coverage.gaps(&device), ["first", "second"]);
        let few = thinned(all);
        let outcomes = few.iter().map(|case| (case.id(), block_on(case.run_into(&device, 0, &coverage)).is_ok()));
        assert_eq!(Vec::from_iter(outcomes), [("passes", true), ("skips", false)]);
        assert_eq!(coverage.gaps(&device), ["second"]);
    }
}
