//! RDNA 3's inexact sums: they are allowed there and nowhere else, and they hide no wrong term.

use libtest_mimic::{Failed, Trial};

use super::check;

const GFX1100: usize = 1;
const GFX1201: usize = 2;

/// Sums of small integers, by every algorithm.
const CASE: &str = "gemm/f16/mixed-signs";

/// The case must fail once the double's sums have this fault: by the self-test, and by the oracle if that is spared.
fn is_caught_twice(device: usize, fault: &str) -> Result<(), Failed> {
    let (passed, printed) = check(device, CASE, &[("HIP_DOUBLE_SUMS", fault)])?;
    assert!(!passed && printed.contains("known answer wrong"), "{printed}");
    let (passed, printed) = check(device, CASE, &[("HIP_DOUBLE_SUMS", &format!("{fault}-late"))])?;
    assert!(!passed && printed.contains(", element (") && !printed.contains("known answer"), "{printed}");
    Ok(())
}

/// One test, so that its runs share their compiled kernels.
fn only_drift_is_allowed() -> Result<(), Failed> {
    let (passed, printed) = check(GFX1100, CASE, &[])?;
    assert!(passed && printed.contains("1 passed"), "{printed}");
    ["wrong", "missing", "doubled"].into_iter().try_for_each(|fault| is_caught_twice(GFX1100, fault))
}

pub fn trials() -> [Trial; 2] {
    [
        Trial::test("rdna3/only-drift-is-allowed", only_drift_is_allowed),
        Trial::test("rdna3/other-targets-stay-exact", || is_caught_twice(GFX1201, "rdna3")),
    ]
}
