//! The web worker's side of a run.

use std::panic;

use wasm_bindgen::prelude::*;
use wavelin::__private::report;
use wavelin::{Device, Selector};

#[wasm_bindgen]
extern "C" {
    /// Gives the page a line for the report's messages.
    fn say(line: &str);

    /// Has the page end this worker.
    fn fail(why: &str);
}

struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        say(&record.args().to_string());
    }

    fn flush(&self) {}
}

/// An open device.
#[wasm_bindgen]
pub struct Bench(Device);

#[wasm_bindgen]
impl Bench {
    /// Opens the browser's adapter, even if that is a software one.
    pub async fn open() -> Result<Bench, JsError> {
        // A panic cannot be caught here, and the trap that follows it has no message.
        panic::set_hook(Box::new(|info| fail(&info.to_string())));
        log::set_logger(&Warnings).map(|()| log::set_max_level(log::LevelFilter::Warn)).ok();
        Ok(Self(Device::open_with(Selector::Wgpu).await?))
    }

    /// The reply to one task. It throws if the device is lost.
    pub async fn answer(&self, task: String) -> Result<String, JsError> {
        report::answer(&task, &self.0).await.map_err(|why| JsError::new(&why))
    }
}
