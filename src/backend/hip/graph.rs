//! Chains of launches that the driver takes in one call.
//!
//! A graph is built node by node. Capturing a stream would make a device-wide wait on any other thread fail meanwhile.

use std::collections::VecDeque;
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::{Context, Enqueued, Event, Function, Shared};
use super::driver::{Devices, Driver, check};
use super::raw::{self, AmdKernelNode, Handle, NvidiaKernelNode, Runtime, Status};
use crate::backend::Fence;
use crate::base::error::{Result, error};

/// One grid of one kernel.
pub(super) struct Node {
    pub function: Arc<Function>,
    pub grid: [u32; 2],
    pub parameters: Vec<u64>,
}

/// The driver's objects, each null until it is made.
struct Handles {
    graph: Shared,
    executable: Shared,
    /// They point into these.
    _functions: Vec<Arc<Function>>,
}

impl Handles {
    /// # Safety
    /// No launch of the graph may be left to run, and this must be the handles' last use.
    unsafe fn destroy(&self, api: &Runtime) -> Status {
        for (handle, destroy) in [(self.executable, api.destroy_executable), (self.graph, api.destroy_graph)] {
            if !handle.0.is_null() {
                // SAFETY: the caller's promise.
                unsafe { destroy(handle.0) };
            }
        }
        raw::SUCCESS
    }
}

/// Makes one device's graphs, and destroys them once their launches have run. Early releases of ROCm 6 free a graph at
/// once, and dropping a recording must not wait.
pub(super) struct Graphs {
    driver: &'static Driver,
    context: Arc<Context>,
    /// Dropped graphs with the end of the stream at that time, oldest first.
    retired: Mutex<VecDeque<(Handles, Event)>>,
}

pub(super) struct Graph {
    graphs: Arc<Graphs>,
    /// Absent only while it is dropped.
    handles: Option<Handles>,
}

/// As `check`, for a call whose failure says nothing about the stream.
fn harmless(what: &str, status: Status) -> Result<()> {
    match status {
        raw::SUCCESS | raw::OUT_OF_MEMORY => check(what, status),
        _ => Err(error!(Unsupported, "{what} failed with driver error {status}")),
    }
}

impl Graphs {
    pub fn new(driver: &'static Driver, context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self { driver, context, retired: Mutex::default() })
    }

    /// A graph that runs `nodes` in turn. A failure leaves the device as it was.
    pub fn chain<'a>(self: &Arc<Self>, nodes: impl Iterator<Item = &'a Node> + Clone) -> Result<Graph> {
        self.context.check()?;
        let _functions = nodes.clone().map(|node| Arc::clone(&node.function)).collect();
        let mut handles = Handles { graph: Shared(null_mut()), executable: Shared(null_mut()), _functions };
        // SAFETY: each call fills one handle, and runs only if those before it succeeded. Nothing is launched.
        let status = self.context.enter(|api, _| unsafe {
            let (mut last, mut executable) = (null_mut(), null_mut());
            let mut status = (api.create_graph)(&mut handles.graph.0, 0);
            for node in nodes {
                if status == raw::SUCCESS {
                    status = self.append(handles.graph.0, &mut last, node);
                }
            }
            if status == raw::SUCCESS {
                status = (api.instantiate_graph)(&mut executable, handles.graph.0, 0);
            }
            match status {
                raw::SUCCESS => handles.executable.0 = executable,
                _ => _ = handles.destroy(api),
            }
            status
        });
        harmless("building a graph", status).map(|()| Graph { graphs: Arc::clone(self), handles: Some(handles) })
    }

    /// Adds a node that follows `last` unless that is null, and makes it the last. The driver copies its parameters.
    ///
    /// # Safety
    /// The device must be current, and `last` must be null or a node of `graph`.
    unsafe fn append(&self, graph: Handle, last: &mut Handle, node: &Node) -> Status {
        let mut arguments: [Handle; 1] = [node.parameters.as_ptr().cast_mut().cast()];
        let &Function { handle: Shared(function), threads, shared_bytes, overlaps, .. } = &*node.function;
        let (grid, block) = ([node.grid[0], node.grid[1], 1], [threads, 1, 1]);
        let (arguments, extra, before) = (arguments.as_mut_ptr(), null_mut(), *last);
        let count = usize::from(!before.is_null());
        let follows = if before.is_null() { std::ptr::null() } else { from_ref(&before) };
        match &self.driver.devices {
            Devices::Amd(amd) => {
                let node = AmdKernelNode { block, extra, function, grid, arguments, shared_bytes };
                // SAFETY: the caller's promise, and `arguments` points at the kernel's one `Params`.
                unsafe { (amd.add_kernel_node)(last, graph, follows, count, &node) }
            }
            Devices::Nvidia(nvidia) => {
                let unused = [null_mut(); 2];
                let node = NvidiaKernelNode { function, grid, block, shared_bytes, arguments, extra, unused };
                let Some(edges) = self.driver.edges.as_ref().filter(|_| overlaps && count > 0) else {
                    // SAFETY: as for AMD.
                    return unsafe { (nvidia.add_kernel_node)(last, graph, follows, count, &node) };
                };
                // SAFETY: as for AMD. A kernel that overlaps touches no memory until the one before it has ended.
                unsafe {
                    match (nvidia.add_kernel_node)(last, graph, std::ptr::null(), 0, &node) {
                        raw::SUCCESS => (edges.add)(graph, follows, last, &raw::CU_EDGE_OVERLAPPING, 1),
                        status => status,
                    }
                }
            }
        }
    }

    fn retire(&self, handles: Handles) {
        let Ok(end) = Event::now(&self.context) else {
            // SAFETY: `release` waits for the stream, and `handles` is dropped here.
            return self.context.release(|api| unsafe { handles.destroy(api) });
        };
        let mut retired = self.retired.lock();
        let past = retired.iter().take_while(|graph| graph.1.is_reached()).count();
        let idle = Vec::from_iter(retired.drain(..past));
        retired.push_back((handles, end));
        drop(retired);
        for (handles, _) in idle {
            // SAFETY: the stream has passed its last launch, and `handles` is dropped here.
            self.context.enter(|api, _| unsafe { handles.destroy(api) });
        }
    }
}

impl Drop for Graphs {
    fn drop(&mut self) {
        for (handles, _) in self.retired.get_mut().drain(..) {
            // SAFETY: `release` waits for the stream, and `handles` is dropped here.
            self.context.release(|api| unsafe { handles.destroy(api) });
        }
    }
}

impl Graph {
    /// A launch that fails may have enqueued some of its nodes. That loses the device, unless the graph is on trial and
    /// so touches only a self-test's memory.
    ///
    /// # Safety
    /// Each node must be one that `Function::launch` could take now.
    pub unsafe fn launch(&self, is_on_trial: bool) -> Result<()> {
        const WHAT: &str = "launching a graph";
        let (context, handles) = (&self.graphs.context, self.handles.as_ref().expect("it has not been dropped"));
        // SAFETY: the caller's promise, and `retire` keeps the graph until this has run.
        let launch = |api: &Runtime, stream| unsafe { (api.launch_graph)(handles.executable.0, stream) };
        if is_on_trial { harmless(WHAT, context.enter(launch)) } else { context.go_on(Enqueued::Begun, WHAT, launch) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Some(handles) = self.handles.take() {
            self.graphs.retire(handles);
        }
    }
}
