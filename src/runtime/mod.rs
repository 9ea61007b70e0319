//! Open devices, their queues, and results on their way to the host.

pub(crate) mod algorithm;
pub(crate) mod device;
mod factor;
pub(crate) mod listing;
pub(crate) mod pending;
pub(crate) mod queue;
pub(crate) mod self_test;
pub(crate) mod stall;
pub(crate) mod transfer;
