//! What the test page calls. `static/page.js` schedules a run, and `static/worker.js` does its work on the device.

mod run;
mod worker;
