//! The HIP backend: one kernel source, compiled at run time for an AMD or NVIDIA card.
//!
//! `raw` has the C functions, `driver` and `compiler` wrap them in `Result`, and `context`, `pool`,
//! `staging` and `graph` own what they create. `vendor` runs products through hipBLASLt or cuBLASLt.

#[cfg(test)]
mod compilation;
mod compiler;
mod context;
mod declare;
mod driver;
mod encode;
mod graph;
mod launch;
mod lease;
mod library;
#[cfg(feature = "cli")]
pub(super) mod offline;
mod pool;
mod raw;
mod replay;
mod source;
mod staging;
mod target;
mod tensor_map;
mod vendor;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::gpu::cache::{self, Cache};
use super::{Backend, Candidate, Download, Fence, Joining, Prelude, Prepared, VendorLibrary};
use crate::base::error::{Result, error};
use crate::base::info::{BackendKind, DeviceInfo};
use crate::base::memo::Memo;
use crate::base::selector::Selector;
use crate::op::{Capabilities, Kernel, Launch, Memory, Op, Slicing, VENDOR, Waiting};
use crate::tuning::Class;
use context::{Context, Enqueued, Event, Function};
use driver::{Card, Driver};
use graph::Graphs;
use launch::{Launches, Ours, Ready, launch};
use lease::Tenant;
use pool::{Block, Pool};
use raw::{Address, Handle, Platform};
use replay::Replay;
use source::Source;
use staging::Staging;
use target::Target;
use vendor::Vendor;

/// AMD's cards, then NVIDIA's. Each keeps the driver's order, so `hip:N` is the driver's device N.
fn cards() -> Vec<Result<(&'static Driver, Card, DeviceInfo), String>> {
    let [amd, nvidia] = [Platform::Amd, Platform::Nvidia].map(Driver::get);
    if let (Err(amd), Err(nvidia)) = (&amd, &nvidia) {
        return vec![Err(format!("{amd}; {nvidia}"))];
    }
    let cards =
        [amd, nvidia].into_iter().flatten().flat_map(|driver| (0..driver.count).map(move |ordinal| (driver, ordinal)));
    let usable = |(index, (driver, ordinal)): (usize, (&'static Driver, _))| {
        let selector = Selector::HipAt(index);
        let card = driver.describe(ordinal).map_err(|cause| format!("{selector}: {cause}"))?;
        let (compiler, architecture) = (&driver.compiler, card.target.architecture());
        if !compiler.targets.iter().any(|known| known == architecture) {
            return Err(format!(
                "{selector} ({}) is {architecture}, which {} cannot compile for",
                card.name, compiler.version
            ));
        }
        let info = describe(selector, driver, &card);
        Ok((driver, card, info))
    };
    cards.enumerate().map(usable).collect()
}

pub(super) fn discover() -> Vec<Result<Candidate, String>> {
    let candidate = |(driver, card, info): (&'static Driver, Card, DeviceInfo)| Candidate {
        info: info.clone(),
        is_integrated: card.class() == Class::Integrated,
        open: Box::pin(async move { Hip::open(Context::open(driver, card.handle, None)?, driver, card, info) }),
    };
    cards().into_iter().map(|card| card.map(candidate)).collect()
}

/// # Safety
/// `stream` is a stream of the device `hip:index`, and outlives the backend and all that it makes.
pub(crate) unsafe fn adopt(index: usize, stream: Handle) -> Result<Box<dyn Backend>> {
    let found = cards().into_iter().nth(index).unwrap_or_else(|| Err("there are fewer devices".into()));
    let (driver, card, info) = found.map_err(|why| error!(NoDevice, "no device matches `hip:{index}` ({why})"))?;
    Hip::open(Context::open(driver, card.handle, Some(stream))?, driver, card, info)
}

fn capabilities(card: &Card) -> Capabilities {
    let class = card.class();
    let model = card.target.model(&card.name, class);
    let gemm = card.target.variants(&model);
    Capabilities {
        gemm,
        wide_dot: true,
        waiting: Waiting::Preferred,
        wide_atomics: true,
        longest_run: 1,
        units: card.units,
        max_cost: model.max_cost(),
        short_loops: false,
        short_rows: class != Class::Discrete,
        matrix_sums_drift: card.target.architecture().starts_with("gfx11"),
        model,
    }
}

fn describe(selector: Selector, driver: &Driver, card: &Card) -> DeviceInfo {
    let capabilities = capabilities(card);
    DeviceInfo {
        selector,
        backend: BackendKind::Hip,
        name: card.name.clone(),
        driver: format!("{}, {}", card.target.name, driver.compiler.version),
        is_gpu: true,
        types: capabilities.types(),
        native_types: capabilities.native_types(|ty| !ty.is_fp8() || card.target.has_fp8(ty)),
        // gfx90a's matrix cores flush those of 16 bits, and by its published model RDNA 3's flush those of bf16.
        keeps_subnormals: card.target.architecture() != "gfx90a" && !capabilities.matrix_sums_drift,
        fast_paths: capabilities.fast_paths(),
        tuning: capabilities.model.basis().into(),
        max_buffer_bytes: card.memory,
        max_view_bytes: card.memory,
    }
}

pub(crate) struct Hip {
    info: DeviceInfo,
    capabilities: Capabilities,
    target: Target,
    driver: &'static Driver,
    context: Arc<Context>,
    pool: Arc<Pool>,
    staging: Arc<Staging>,
    graphs: Arc<Graphs>,
    /// Until it has, no recording needs to look for leases.
    has_adopted_memory: AtomicBool,
    cache: Cache,
    /// A prepared call holds its functions, and dropping one waits for the stream.
    functions: Memo<Kernel, Arc<Function>>,
    vendor: OnceLock<Option<Arc<Vendor>>>,
    /// Held while a call enqueues, so that calls from several threads do not interleave.
    turn: Mutex<()>,
}

pub(crate) fn address(memory: &Memory, offset: u64) -> Address {
    memory.get::<Block>().address + offset
}

impl Hip {
    pub fn stream(&self) -> Handle {
        self.context.stream()
    }

    /// Memory that is someone else's to free, once the tenant is gone.
    pub fn adopt_memory(&self, address: Address, bytes: u64) -> Result<(Memory, Tenant)> {
        self.has_adopted_memory.store(true, Ordering::Relaxed);
        let tenant = Tenant::new();
        let block = |bytes| Ok(Block::foreign(address, bytes, Arc::clone(&tenant.0)));
        Ok((Memory::allocate(bytes, self.info.max_buffer_bytes, block)?, tenant))
    }

    fn open(context: Arc<Context>, driver: &'static Driver, card: Card, info: DeviceInfo) -> Result<Box<dyn Backend>> {
        let hip = Self {
            info,
            capabilities: capabilities(&card),
            pool: Pool::new(Arc::clone(&context), card.memory),
            staging: Staging::new(Arc::clone(&context)),
            graphs: Graphs::new(driver, Arc::clone(&context)),
            has_adopted_memory: false.into(),
            target: card.target,
            driver,
            context,
            cache: Cache::from_env(),
            functions: cache::in_memory(Class::Discrete),
            vendor: OnceLock::new(),
            turn: Mutex::default(),
        };
        // A broken installation should fail here, where `auto` can still move on.
        hip.function(&Kernel::Fill(())).map_err(|cause| error!(NoDevice, "{} cannot be opened: {cause}", card.name))?;
        Ok(Box::new(hip))
    }

    fn function(&self, kernel: &Kernel) -> Result<Arc<Function>> {
        self.functions.get_or_make(kernel.clone(), || {
            let (source, compiler) = (Source::new(kernel, &self.target), &self.driver.compiler);
            let key =
                [compiler.version.as_str(), &source.text].into_iter().chain(source.options.iter().map(String::as_str));
            let code = self.cache.get_or_make(key, || {
                log::debug!("compiling {kernel:?}");
                compiler.compile(&source)
            })?;
            self.pool.making_room(|| Function::load(&self.context, &source, code.clone())).map(Arc::new)
        })
    }

    fn library(&self) -> Option<&Arc<Vendor>> {
        self.vendor.get_or_init(|| Vendor::new(self.driver, &self.target, &self.context, &self.pool)).as_ref()
    }

    fn ready(&self, op: &Op, slicing: Slicing) -> Result<Ready> {
        if let Op::Product(product) = op
            && product.kernel.variant.name == VENDOR
        {
            let library = self.library().expect("only a product that the library took is sent to it");
            return library.prepare(product).map(Ready::Vendors);
        }
        let launch = Launch::new(op);
        let slices = launch.grid.slices(slicing)?;
        let (mut parameters, mut at_once) = (encode::parameters(&launch), None);
        if let Op::Product(product) = op
            && let Some(program) = product.kernel.variant.bulk()
        {
            tensor_map::append(self.driver, &self.context, product, &mut parameters)?;
            at_once = Some((self.capabilities.units * program.tiling.resident) as u32);
        }
        Ok(Ready::Ours(Ours { function: self.function(&launch.kernel)?, slices, parameters, at_once }))
    }
}

impl Backend for Hip {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn vendor(&self) -> Option<&dyn VendorLibrary> {
        self.library().map(|library| &**library as _)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        Memory::allocate(bytes, self.info.max_buffer_bytes, |bytes| self.pool.zeroed(bytes))
    }

    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return self.context.check();
        }
        let _turn = self.turn.lock();
        // SAFETY: the range comes from a checked view, or is a whole new allocation.
        unsafe { self.staging.write(address(memory, offset), bytes) }
    }

    fn read(&self, first: Prelude, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.context.check()?;
        let mut turn = None;
        let begin = || {
            let progress = first.map_or(Ok(Enqueued::Untouched), |first| first().map(|()| Enqueued::Begun));
            turn = Some(self.turn.lock());
            progress
        };
        // SAFETY: the range comes from a checked view.
        unsafe { self.staging.read(begin, address(memory, bytes.start), (bytes.end - bytes.start) as usize) }
    }

    fn prepare<'a>(&self, ops: &'a [Op], slicing: Slicing) -> Result<Prepared<'a>> {
        self.context.check()?;
        let launches = ops.iter().map(|op| self.ready(op, slicing)).collect::<Result<_>>()?;
        Ok(Prepared::new(ops, Launches::new(launches)))
    }

    fn has_graphs(&self) -> bool {
        true
    }

    fn join(&self, calls: &[&Prepared], _: Slicing, joining: Joining) -> Result<Prepared<'static>> {
        self.context.check()?;
        let leases = if self.has_adopted_memory.load(Ordering::Relaxed) { replay::leases(calls) } else { Vec::new() };
        Ok(Prepared::joined(calls, Replay::new(calls, leases, joining, self.capabilities.max_cost)))
    }

    fn run(&self, call: &Prepared) -> Result<u64> {
        self.context.check()?;
        let _turn = self.turn.lock();
        match call.launches_if::<Replay>() {
            Some(replay) => replay.run(&self.graphs),
            None => launch(&mut call.launches::<Launches>().lock()),
        }
    }

    fn flush(&self) -> Result<()> {
        // Drivers that batch launches, as on Windows, send them off when asked about an event.
        Event::now(&self.context)?.is_reached();
        Ok(())
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(Event::now(&self.context)?))
    }
}
