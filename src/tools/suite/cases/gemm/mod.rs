//! Dense products, and the narrow types that they take.

mod chunks;
mod faults;
mod fp8;
mod grouped;
mod job;
mod later;
mod options;
mod repeats;
mod unlike;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [
        faults::cases(),
        options::cases(),
        fp8::cases(),
        unlike::cases(),
        chunks::cases(),
        grouped::cases(),
        later::cases(),
        repeats::cases(),
    ]
    .concat()
}
