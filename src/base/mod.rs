//! Values that need no device.

pub(crate) mod activation;
pub(crate) mod element;
pub(crate) mod error;
pub(crate) mod file;
pub(crate) mod fp8;
pub(crate) mod info;
pub(crate) mod layout;
pub(crate) mod memo;
pub(crate) mod report;
pub(crate) mod selector;
pub(crate) mod shape;
