//! What has been learnt about a device's fast kernels while using them.

use parking_lot::Mutex;

use crate::backend::{Backend, Download};
use crate::base::error::{ErrorKind, Result};
use crate::base::memo::Memo;
use crate::op::{FastKernel, Memory, WORD};

/// Which fast kernels gave a known answer on this device. Validation is not enough: drivers have
/// accepted a kernel and then computed something else.
#[derive(Default)]
pub(crate) struct SelfTests {
    results: Memo<FastKernel, bool>,
    barred: Mutex<Vec<String>>,
    passed: Mutex<Vec<FastKernel>>,
}

impl SelfTests {
    /// Runs `prove` the first time a kernel is asked about, and remembers whether it came out right.
    pub fn passes(&self, kernel: FastKernel, prove: impl FnOnce() -> Result<bool>) -> Result<bool> {
        self.results.get_or_make(kernel, || {
            let fault = match prove() {
                Ok(true) => {
                    self.passed.lock().push(kernel);
                    return Ok(true);
                }
                Ok(false) => "it got a known answer wrong".to_owned(),
                Err(error) if error.kind() == ErrorKind::Unsupported => error.to_string(),
                // Exhausted memory or a lost device says nothing about the kernel.
                Err(error) => return Err(error),
            };
            log::warn!("not using {kernel} on this device: {fault}");
            self.barred.lock().push(format!("{kernel}: {fault}"));
            Ok(false)
        })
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

/// Notices, without ever blocking, that a waiting solve gave up. Such a solve is still right, but it
/// shows that this device does not keep its workgroups advancing together.
#[derive(Default)]
pub(crate) struct StallWatch(Mutex<Stalls>);

#[derive(Default)]
struct Stalls {
    flag: Option<Memory>,
    probe: Option<Download>,
    solves: u64,
    seen: bool,
}

/// A probe costs a submission, so they thin out to one in this many solves.
const PROBE_INTERVAL: u64 = 256;

impl StallWatch {
    /// The word that a kernel sets when it gives up.
    pub fn flag(&self, backend: &dyn Backend) -> Result<Memory> {
        let mut stalls = self.0.lock();
        match &stalls.flag {
            Some(flag) => Ok(flag.clone()),
            None => Ok(stalls.flag.insert(backend.allocate(WORD)?).clone()),
        }
    }

    /// Counts a waiting solve, and now and then sends for the flag.
    pub fn solved(&self, backend: &dyn Backend) {
        let mut stalls = self.0.lock();
        stalls.solves += 1;
        let due = stalls.solves.is_power_of_two() || stalls.solves.is_multiple_of(PROBE_INTERVAL);
        if due && stalls.probe.is_none() {
            // The solve is enqueued already, so a failed probe must not turn into its error.
            stalls.probe = stalls.flag.as_ref().and_then(|flag| backend.read(&[], flag, 0..WORD).ok());
        }
    }

    /// Whether a probe has come back with the flag set.
    pub fn has_stalled(&self) -> bool {
        let mut stalls = self.0.lock();
        if let Some(probe) = stalls.probe.take_if(|probe| probe.fence.is_reached()) {
            let mut word = [0; WORD as usize];
            stalls.seen |= probe.fence.wait().and_then(|()| (probe.copy_to)(&mut word)).is_ok() && word != [0; 4];
        }
        stalls.seen
    }
}
