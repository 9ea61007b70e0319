//! Conformance cases as tests.

use libtest_mimic::{Completion, Trial};
use wavelin::__private::suite::{Case, Fault};
use wavelin::Device;

/// A layer that cannot run: a counted skip, but a failure in CI.
pub fn absent(name: &str, why: String) -> Trial {
    Trial::ignorable_test(format!("{name}/every-case"), move || match std::env::var_os("CI") {
        Some(_) => Err(why.into()),
        None => Ok(Completion::ignored_with(why)),
    })
}

pub fn trials(name: &str, device: wavelin::Result<Device>, cases: impl IntoIterator<Item = Case>) -> Vec<Trial> {
    let device = match device {
        Ok(device) => device,
        Err(error) => return vec![absent(name, error.to_string())],
    };
    let trial = |case: Case| {
        let device = device.clone();
        Trial::ignorable_test(format!("{name}/{}", case.id()), move || match case.run(&device, 0) {
            Ok(()) => Ok(Completion::Completed),
            Err(Fault::Unsupported(why)) => Ok(Completion::ignored_with(why)),
            Err(fault) => Err(fault.into()),
        })
    };
    cases.into_iter().map(trial).collect()
}
