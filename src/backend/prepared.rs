//! A call that is ready to run.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use crate::op::Op;

/// Some ops with their compiled kernels and encoded arguments. Nothing is left that could refuse them, and they can
/// be run any number of times, on the backend that prepared them.
///
/// The ops hold the memory. Most calls run once and at once, so they are borrowed until a sink calls `keep`.
pub(crate) struct Prepared<'a> {
    ops: Cow<'a, [Op]>,
    launches: Option<Arc<dyn Any + Send + Sync>>,
}

impl<'a> Prepared<'a> {
    /// For a backend that runs ops as they are.
    pub fn plain(ops: &'a [Op]) -> Self {
        Self { ops: ops.into(), launches: None }
    }

    pub fn new(ops: &'a [Op], launches: impl Any + Send + Sync) -> Self {
        Self { ops: ops.into(), launches: Some(Arc::new(launches)) }
    }

    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    pub fn launches<L: Any>(&self) -> &L {
        self.launches.as_ref().and_then(|it| it.downcast_ref()).expect("a call runs on the backend that prepared it")
    }

    /// The same call, owning its memory.
    #[cfg(all(test, feature = "cli"))]
    pub fn keep(&self) -> Prepared<'static> {
        Prepared { ops: self.ops.to_vec().into(), launches: self.launches.clone() }
    }
}
