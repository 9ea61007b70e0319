//! What both GPU backends share.

pub(crate) mod cache;
#[cfg(test)]
pub(crate) mod forms;
pub(crate) mod launch;
pub(crate) mod tiling;
