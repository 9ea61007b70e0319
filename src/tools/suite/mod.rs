//! The conformance suite: seeded cases that drive the public API and are judged by an f64 oracle.
//!
//! `cargo test` and `wavelin check` both run this list. Each case is a future, so a browser can run it too.
//! Cases reach past the API only to poison the queue's scratch memory, to shorten a solve's wait, to cut launches
//! short, to hold a fence back, to count memory, and to ask how the kernels' self-tests came out.
//!
//! Each of these modules imports only from those before it: `checked`, `inputs`, `oracle`, `harness`, `cases`.

mod cases;
mod checked;
mod harness;
mod inputs;
pub mod oracle;

pub use cases::cases;
pub use checked::{Checked, Fault};
#[cfg(feature = "cli")]
pub(crate) use harness::meter;
pub use harness::{Case, Coverage, Level, thinned};
pub use inputs::models::Model;
pub use inputs::sample;
#[cfg(feature = "cli")]
pub(crate) use inputs::{held, problems, quantized};
