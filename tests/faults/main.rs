//! Faults and load, on the HIP double and on lavapipe behind a driver that fails on demand.
//!
//! With `WAVELIN_TEST_HARDWARE` set, the load tests run on this machine's own drivers instead, which then
//! report their own use of memory.

mod adopted;
mod gauge;
mod injector;
#[cfg(unix)]
mod kernels;
mod killed;
#[path = "../layer/mod.rs"]
#[allow(dead_code)]
mod layer;
mod load;
#[path = "../layer/native.rs"]
mod native;
mod rocm;
mod subnormals;
mod sweep;
mod workload;

use std::alloc::System;
use std::process::ExitCode;
use std::{env, panic};

use libtest_mimic::{Arguments, Trial};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use wavelin::ErrorKind::{self, DeviceLost, OutOfMemory, Unsupported};
use wavelin::{Device, Selector};

use injector::Fault::{self, Broken, Exhausted};
use injector::Injector;
use sweep::Sweep;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

type Row = (&'static str, Fault, &'static [ErrorKind]);

/// Exhausted memory loses the device only where part of a call has been enqueued.
const HIP: &[Row] = &[
    ("hipMalloc", Exhausted, &[OutOfMemory]),
    ("hipHostMalloc", Exhausted, &[OutOfMemory]),
    ("hipMemsetD8Async", Exhausted, &[OutOfMemory]),
    ("hipMemcpyHtoDAsync", Exhausted, &[OutOfMemory]),
    ("hipMemcpyDtoHAsync", Exhausted, &[OutOfMemory, DeviceLost]),
    ("hipStreamCreateWithFlags", Exhausted, &[]),
    ("hipEventCreateWithFlags", Exhausted, &[OutOfMemory]),
    ("hipEventRecord", Exhausted, &[OutOfMemory, DeviceLost]),
    ("hipModuleLoadData", Exhausted, &[OutOfMemory]),
    ("hipModuleLaunchKernel", Exhausted, &[OutOfMemory, DeviceLost]),
    ("hiprtcCreateProgram", Exhausted, &[OutOfMemory]),
    ("hiprtcCompileProgram", Exhausted, &[OutOfMemory]),
    ("hiprtcCompileProgram", Broken, &[Unsupported]),
    ("hipModuleLoadData", Broken, &[Unsupported]),
    ("hipModuleGetFunction", Broken, &[Unsupported]),
    ("hipMalloc", Broken, &[DeviceLost]),
    ("hipMemcpyHtoDAsync", Broken, &[DeviceLost]),
    ("hipMemcpyDtoHAsync", Broken, &[DeviceLost]),
    ("hipModuleLaunchKernel", Broken, &[DeviceLost]),
    ("hipEventSynchronize", Broken, &[DeviceLost]),
    ("hipGraphCreate", Exhausted, &[]),
    ("hipGraphAddKernelNode", Exhausted, &[]),
    ("hipGraphInstantiateWithFlags", Exhausted, &[]),
    ("hipGraphInstantiateWithFlags", Broken, &[]),
    ("hipGraphLaunch", Exhausted, &[DeviceLost]),
    ("hipGraphLaunch", Broken, &[DeviceLost]),
];

/// wgpu gives a device up if memory runs out anywhere but in the making of a caller's buffer.
const VULKAN: &[Row] = &[
    ("vkAllocateMemory", Exhausted, &[OutOfMemory, DeviceLost]),
    ("vkCreateBuffer", Exhausted, &[OutOfMemory, DeviceLost]),
    ("vkCreateComputePipelines", Exhausted, &[DeviceLost]),
    ("vkQueueSubmit", Broken, &[DeviceLost]),
    ("vkWaitSemaphores", Broken, &[DeviceLost]),
    ("vkGetSemaphoreCounterValue", Broken, &[DeviceLost]),
];

/// The double's card without matrix cores.
const DOUBLE: Selector = Selector::HipAt(3);

/// Set for a trial that runs in a process of its own.
const CHILD: &str = "FAULTS_CHILD";

fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

fn load(name: &str, selector: Selector, injector: Option<Injector>) -> [Trial; 2] {
    [("waiting", true), ("never-waiting", false)].map(|(how, waits)| {
        Trial::test(format!("{name}/100000-calls-{how}"), move || load::mixed_calls(selector, injector, waits))
    })
}

fn gauged(name: &str, selector: Selector) -> Trial {
    Trial::test(format!("{name}/the-gauge-sees-a-leak"), move || gauge::sees_a_leak(selector))
}

fn layer(name: &str, selector: Selector, injector: Injector, rows: &[Row], next: fn(i64) -> i64) -> Vec<Trial> {
    let sweep = |&(function, fault, kinds): &Row| {
        let sweep = Sweep { injector, selector, function, fault, kinds, next };
        Trial::test(format!("{name}/{function}/{fault:?}"), move || sweep.run())
    };
    let large = Trial::test(format!("{name}/large-temporaries"), move || load::large_temporaries(selector, injector));
    let full = Trial::test(format!("{name}/full-memory"), move || load::full_memory(selector, injector));
    // Each takes most of a minute on lavapipe, so its sample has only the one in which more piles up.
    let loads = load(name, selector, Some(injector)).into_iter();
    let loads = loads.skip(usize::from(selector == Selector::Wgpu && !layer::is_exhaustive()));
    let all = rows.iter().map(sweep).chain(loads).chain([large, full, gauged(name, selector)]);
    #[cfg(unix)]
    let all = all.chain(kernels::trials(name, selector, injector));
    all.collect()
}

fn only_wgpu(injector: Injector) -> Vec<Trial> {
    let mut trials = vec![
        Trial::test("wgpu/destroyed-by-its-owner", adopted::destroyed_by_its_owner),
        Trial::test("wgpu/work-outlives-its-device", adopted::work_outlives_the_device_that_enqueued_it),
        Trial::test("wgpu/operator-on-raw-views", adopted::an_operator_works_on_raw_views),
        Trial::test("wgpu/callers-own-handler", move || adopted::errors_pass_the_callers_own_handler_by(injector)),
        Trial::test("wgpu/short-lived-threads", move || {
            load::short_lived_threads(&Device::open_with(Selector::Wgpu).wait()?, injector)
        }),
        Trial::test("wgpu/short-lived-threads-adopted", move || {
            load::short_lived_threads(&adopted::theirs(Default::default())?()?.0, injector)
        }),
        Trial::test("wgpu/killed/largest-read", move || killed::a_read_of_the_largest_buffer(injector)),
    ];
    for victim in ["submission", "second-half", "vkCmdDispatch", "vkCmdCopyBuffer"] {
        trials.push(Trial::test(format!("wgpu/killed/{victim}"), move || killed::each(injector, victim)));
    }
    for victim in ["submission", "second-half"] {
        trials.push(Trial::test(format!("wgpu/killed/{victim}-on-a-gpu"), move || {
            killed::each_on_a_gpu(injector, victim)
        }));
    }
    trials.extend(subnormals::trials(injector));
    trials
}

fn trials() -> Vec<Trial> {
    if env::var_os("WAVELIN_TEST_HARDWARE").is_some() {
        let each = |it: Selector| load(&it.to_string(), it, None).into_iter().chain([gauged(&it.to_string(), it)]);
        return [Selector::Hip, Selector::Wgpu].into_iter().flat_map(each).collect();
    }
    // SAFETY: no other thread has started.
    let (hip, vulkan) = unsafe {
        if !is_child() {
            env::set_var("WAVELIN_CACHE_DIR", "");
        }
        (Injector::for_hip(), Injector::for_vulkan())
    };
    let mut trials = Vec::from(load("cpu", Selector::Cpu, None));
    match hip {
        Ok(injector) => trials.extend(
            layer("hip", DOUBLE, injector, HIP, |call| call + 1).into_iter().chain(rocm::trials(DOUBLE, injector)),
        ),
        Err(why) => trials.push(layer::absent("hip", why.to_string())),
    }
    match vulkan {
        // A run takes much longer there, so the calls that are tried thin out.
        Ok(injector) => trials.extend(
            layer("wgpu", Selector::Wgpu, injector, VULKAN, |call| call + 1 + call / 2)
                .into_iter()
                .chain(only_wgpu(injector)),
        ),
        Err(why) => trials.push(layer::absent("wgpu", why.to_string())),
    }
    trials
}

fn main() -> ExitCode {
    // wgpu panics where it finds a device lost. The backend catches that, and the tests check that it does.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info.payload_as_str().is_some_and(|message| message.contains("Device::poll")) {
            report(info);
        }
    }));
    // Faults and counts are the whole process's.
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials()).exit_code()
}
