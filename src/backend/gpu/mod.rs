//! What both GPU backends share.

pub(crate) mod cache;
pub(crate) mod slice;
