//! Open devices, their queues, and results on their way to the host.

pub(crate) mod algorithm;
pub(crate) mod device;
mod factor;
mod graph_test;
pub(crate) mod listing;
pub(crate) mod pending;
pub(crate) mod queue;
pub(crate) mod recording;
pub(crate) mod self_test;
pub(crate) mod stall;
mod tape;
pub(crate) mod transfer;
