//! Which kernel variants and options a run of cases was meant to reach, and which it did.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::{Algorithm, Device, ElementType};

/// A record that the cases of one run on one device share.
#[derive(Debug, Default)]
pub struct Coverage {
    due: Mutex<BTreeSet<String>>,
    reached: Mutex<BTreeSet<String>>,
}

/// The algorithm's variant, named as `DeviceInfo::fast_paths` names it. How a product is split is left out.
pub(super) fn variant(routine: &str, algorithm: &Algorithm) -> String {
    format!("{routine}/{}", algorithm.name().split('/').next().unwrap_or_default())
}

impl Coverage {
    /// Says that these options must run.
    pub fn expect(&self, options: &[String]) {
        self.due.lock().extend(options.iter().cloned());
    }

    /// Says that a case with these options passed, or was skipped with good reason.
    pub fn settle(&self, options: &[String]) {
        self.reached.lock().extend(options.iter().cloned());
    }

    pub(super) fn expect_variant(&self, variant: &str, ty: ElementType) {
        self.due.lock().insert(format!("{variant} for {ty}"));
    }

    pub(super) fn settle_variant(&self, variant: String, ty: ElementType) {
        self.reached.lock().extend([format!("{variant} for {ty}"), variant]);
    }

    /// What never ran: among the options expected, the device's fast paths, and the variants that it listed for a product.
    pub fn gaps(&self, device: &Device) -> Vec<String> {
        // A kernel that no caller can pin is known to have run by its self-test, which its first call sets off.
        // `Gemm::prepare` sets one off too, and runs nothing.
        let passed = device.queue().self_tests.passed();
        let is_tested =
            |path: &str| !path.starts_with("gemm/") && passed.iter().any(|it| it.starts_with(&format!("{path} ")));
        let (due, reached) = (self.due.lock(), self.reached.lock());
        let paths = device.info().fast_paths.iter().filter(|path| !is_tested(path));
        paths.chain(due.iter()).filter(|name| !reached.contains(*name)).cloned().collect()
    }
}
