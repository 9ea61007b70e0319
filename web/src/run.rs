//! The page's side of a run: the schedule and the report of `wavelin report`, with web workers for its processes.

use std::time::Duration;

use js_sys::{Function, JSON};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wavelin::__private::report::{self, Heard, Link, Page, Privacy, Progress, Schedule};
use wavelin::{BackendKind, Device, DeviceInfo};

/// The page has a button to stop a run, so its suite needs no real limit.
const LONGEST_RUN: Duration = Duration::from_secs(12 * 3600);

#[wasm_bindgen]
extern "C" {
    /// The class in `static/workers.js`.
    pub type Workers;

    #[wasm_bindgen(method)]
    fn post(this: &Workers, line: &str);

    #[wasm_bindgen(method)]
    async fn hear(this: &Workers, milliseconds: f64) -> JsValue;

    type News;

    #[wasm_bindgen(method, getter)]
    fn kind(this: &News) -> String;

    #[wasm_bindgen(method, getter)]
    fn text(this: &News) -> String;
}

impl Link for Workers {
    fn send(&mut self, line: &str) {
        self.post(line);
    }

    async fn listen(&mut self, patience: Duration) -> Heard {
        let news: News = self.hear(patience.as_secs_f64() * 1e3).await.unchecked_into();
        match news.kind().as_str() {
            "line" => Heard::Line(news.text()),
            "ended" => Heard::Ended(news.text()),
            "nothing" => Heard::Nothing,
            _ => Heard::Stop,
        }
    }
}

fn object(value: &Value) -> JsValue {
    JSON::parse(&value.to_string()).expect("serde_json writes JSON")
}

fn cases_with(filter: &str) -> Vec<String> {
    let filter = filter.trim().to_lowercase();
    report::cases_in_turn().into_iter().filter(|case| case.to_lowercase().contains(&filter)).collect()
}

/// How many of the quick suite's cases have `filter` in their names.
#[wasm_bindgen(js_name = countCases)]
pub fn count_cases(filter: &str) -> usize {
    cases_with(filter).len()
}

/// The browser's adapter, unopened.
#[wasm_bindgen]
pub struct Adapter(DeviceInfo);

#[wasm_bindgen]
impl Adapter {
    /// Nothing if the browser has none.
    pub async fn find() -> Result<Option<Adapter>, JsError> {
        Ok(Device::list().await?.devices.into_iter().find(|device| device.backend == BackendKind::Wgpu).map(Self))
    }

    pub fn offer(&self) -> JsValue {
        object(&report::offer(&self.0))
    }

    /// Runs the cases that have `filter` in their names, if there is one, and then `seconds` of benchmarks. It gives
    /// what was `found`, and the `report`.
    pub async fn run(
        &self,
        workers: Workers,
        filter: Option<String>,
        seconds: u32,
        browser: String,
        on_progress: Function,
    ) -> JsValue {
        let progress = |progress: Progress| {
            let event = match progress {
                Progress::Part(part, steps) => json!({"part": part, "steps": steps}),
                Progress::Step(step, found) => json!({"step": step, "found": report::summary(found, &self.0)}),
            };
            on_progress.call1(&JsValue::NULL, &object(&event)).ok();
        };
        let (cases, timing) =
            (filter.as_deref().map(cases_with).unwrap_or_default(), Duration::from_secs(seconds.into()));
        let findings =
            Schedule { cases, time: LONGEST_RUN, timing, threads: 1, progress: &progress }.run(workers).await;
        let page = Page {
            system: &browser,
            device: &self.0,
            unavailable: &[],
            findings: &findings,
            privacy: &Privacy::default(),
        };
        object(&json!({"found": report::summary(&findings, &self.0), "report": page.markdown()}))
    }
}
