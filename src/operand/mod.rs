//! What a caller passes to a routine: buffers, views of them, batches and scalars.

pub(crate) mod argument;
pub(crate) mod batch;
pub(crate) mod blocked;
pub(crate) mod buffer;
pub(crate) mod dynamic;
pub(crate) mod scalar;
pub(crate) mod view;
