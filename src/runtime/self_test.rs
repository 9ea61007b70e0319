//! Which fast kernels gave a known answer on a device. Validation is not enough: drivers have accepted a kernel and
//! then computed something else.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::pending::Pending;
use crate::base::error::{ErrorKind, Result, error};
use crate::base::memo::Memo;
use crate::op::FastKernel;

/// What is wrong with a kernel whose self-test came out so, if anything is.
fn fault(outcome: Result<bool>) -> Option<String> {
    match outcome {
        Ok(is_right) => (!is_right).then(|| "it got a known answer wrong".to_owned()),
        Err(error) => Some(error.to_string()),
    }
}

/// A self-test that is enqueued and has not been judged. It resolves to its [`fault`].
type Unsettled = (FastKernel, Shared<BoxFuture<'static, Option<String>>>);

/// Where a call can block, a kernel is judged before its first use. Elsewhere its self-test is enqueued ahead of that
/// use, and the kernel counts as sound until a `Pending` brings the answer.
pub(crate) struct SelfTests {
    can_block: bool,
    results: Memo<FastKernel, bool>,
    unsettled: Mutex<Vec<Unsettled>>,
    passed: Mutex<Vec<FastKernel>>,
    barred: Mutex<Vec<String>>,
}

impl SelfTests {
    pub fn new(can_block: bool) -> Self {
        let (results, unsettled, passed, barred) = Default::default();
        Self { can_block, results, unsettled, passed, barred }
    }

    /// Calls `enqueue` the first time a kernel is asked about, and remembers whether its answer came out right.
    pub fn passes(&self, kernel: FastKernel, enqueue: impl FnOnce() -> Result<Pending<'static, bool>>) -> Result<bool> {
        self.results.get_or_make(kernel.clone(), || {
            let outcome = match enqueue() {
                Ok(test) if !self.can_block => {
                    self.unsettled.lock().push((kernel, test.map(fault).boxed().shared()));
                    return Ok(true);
                }
                test => test.and_then(Pending::wait),
            };
            match outcome {
                // Exhausted memory or a lost device says nothing about the kernel.
                Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
                outcome => Ok(self.judge(&kernel, fault(outcome).as_deref())),
            }
        })
    }

    /// Notes how a self-test came out, and says whether it passed.
    fn judge(&self, kernel: &FastKernel, fault: Option<&str>) -> bool {
        match fault {
            None => self.passed.lock().push(kernel.clone()),
            Some(fault) => {
                log::warn!("not using {kernel} on this device: {fault}");
                self.barred.lock().push(format!("{kernel}: {fault}"));
            }
        }
        fault.is_none()
    }

    /// What a result that is enqueued now must also await, if there are unsettled self-tests ahead of it. Every such
    /// result fails if one of them does, and they stay unsettled until some result has said so.
    pub fn ahead(self: &Arc<Self>) -> Option<BoxFuture<'static, Result<()>>> {
        let tests = self.unsettled.lock().clone();
        (!tests.is_empty()).then(|| Arc::clone(self).settle(tests).boxed())
    }

    async fn settle(self: Arc<Self>, tests: Vec<Unsettled>) -> Result<()> {
        let mut faults = Vec::new();
        for (kernel, fault) in tests {
            faults.push((kernel, fault.await));
        }
        let (mut unsettled, mut outcome) = (self.unsettled.lock(), Ok(()));
        for (kernel, fault) in faults {
            // Another result may have got here first.
            if unsettled.extract_if(.., |test| test.0 == kernel).count() > 0 {
                self.results.replace(kernel.clone(), self.judge(&kernel, fault.as_deref()));
            }
            let Some(fault) = fault else { continue };
            outcome = outcome.and(Err(error!(
                Unsupported,
                "{kernel} failed its known-answer test ({fault}) and is barred; calls that used it may have written \
                 wrong values, so make them again"
            )));
        }
        outcome
    }

    pub fn count_barred(&self) -> usize {
        self.barred.lock().len()
    }

    /// Each kernel that has come out right.
    #[cfg(feature = "suite")]
    pub fn passed(&self) -> Vec<String> {
        self.passed.lock().iter().map(FastKernel::to_string).collect()
    }

    /// Each kernel that has failed, with the reason.
    #[cfg(feature = "suite")]
    pub fn barred(&self) -> Vec<String> {
        self.barred.lock().clone()
    }
}
