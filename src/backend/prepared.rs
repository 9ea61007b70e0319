//! A call that is ready to run.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use crate::op::Op;

/// Some ops with their compiled kernels and encoded arguments. Nothing is left that could refuse them, and they can
/// be run any number of times, on the backend that prepared them.
///
/// The ops hold the memory. Most calls run once and at once, so they are borrowed until a recording calls `keep`.
pub(crate) struct Prepared<'a> {
    ops: Cow<'a, [Op]>,
    launches: Option<Arc<dyn Any + Send + Sync>>,
}

/// How calls that are joined into one are replayed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Joining {
    List,
    /// As the driver's graphs, or as a list if those cannot be built.
    Graph,
    /// For the self-test: as graphs, or not at all.
    GraphOnTrial,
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
        self.launches_if().expect("a call runs on the backend that prepared it")
    }

    /// For a backend that has several kinds.
    pub fn launches_if<L: Any>(&self) -> Option<&L> {
        self.launches.as_ref()?.downcast_ref()
    }

    /// The ops of `calls` in turn, with launches that stand for them all.
    pub fn joined(calls: &[&Prepared], launches: impl Any + Send + Sync) -> Prepared<'static> {
        Prepared { ops: Self::all_ops(calls).into(), launches: Some(Arc::new(launches)) }
    }

    pub fn all_ops(calls: &[&Prepared]) -> Vec<Op> {
        calls.iter().flat_map(|call| call.ops()).cloned().collect()
    }

    /// The same call, owning its memory.
    pub fn keep(&self) -> Prepared<'static> {
        Prepared { ops: self.ops.to_vec().into(), launches: self.launches.clone() }
    }
}
