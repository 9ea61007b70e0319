//! The full conformance suite on the CPU backend and on this machine's wgpu adapter.
//!
//! `scripts/test` runs it again for each way of configuring the adapter.

use libtest_mimic::{Arguments, Completion, Trial};
use wavelin::conformance::{self, Fault, Level};
use wavelin::{Device, Selector};

fn layer(selector: Selector) -> Vec<Trial> {
    let device = match Device::open_with(selector).wait() {
        Ok(device) => device,
        // CI must not pass on a layer that it could not run.
        Err(error) => {
            let absent = move || {
                if std::env::var_os("CI").is_some() { Err(error.into()) } else { Ok(Completion::ignored_with(error)) }
            };
            return vec![Trial::ignorable_test(format!("{selector}/every-case"), absent)];
        }
    };
    let trial = |case: conformance::Case| {
        let device = device.clone();
        Trial::ignorable_test(format!("{selector}/{}", case.id()), move || match case.run(&device, 0) {
            Ok(()) => Ok(Completion::Completed),
            Err(Fault::Unsupported(why)) => Ok(Completion::ignored_with(why)),
            Err(fault) => Err(fault.into()),
        })
    };
    conformance::cases(Level::Full).into_iter().map(trial).collect()
}

fn main() -> std::process::ExitCode {
    libtest_mimic::run(&Arguments::from_args(), [Selector::Cpu, Selector::Wgpu].into_iter().flat_map(layer).collect())
        .exit_code()
}
