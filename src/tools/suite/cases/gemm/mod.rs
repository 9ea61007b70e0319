//! Dense products, and the narrow types that they take.

mod faults;
mod fp8;
mod job;
mod options;
mod unlike;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [faults::cases(), options::cases(), fp8::cases(), unlike::cases()].concat()
}
