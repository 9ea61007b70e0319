//! The full conformance suite on the CPU backend and on this machine's wgpu adapter.
//!
//! `scripts/test` runs it again for each way of configuring the adapter.

mod layer;

use libtest_mimic::Arguments;
use wavelin::__private::suite::{self, Level};
use wavelin::{Device, Selector};

fn main() -> std::process::ExitCode {
    let trials = |selector: Selector| {
        layer::trials(&selector.to_string(), Device::open_with(selector).wait(), suite::cases(Level::Full))
    };
    libtest_mimic::run(&Arguments::from_args(), [Selector::Cpu, Selector::Wgpu].into_iter().flat_map(trials).collect())
        .exit_code()
}
