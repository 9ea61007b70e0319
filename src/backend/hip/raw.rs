//! The C functions, as tables filled at run time.
//!
//! Each entry names the AMD function and the NVIDIA function with the same signature and meaning.
//! Every result is read as a plain integer, since each release adds codes.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

pub(super) type Status = c_int;
pub(super) type Handle = *mut c_void;
/// A device address: a pointer to AMD and a 64-bit integer to NVIDIA, which are passed alike.
pub(super) type Address = u64;

// Both vendors use these values.
pub(super) const SUCCESS: Status = 0;
pub(super) const OUT_OF_MEMORY: Status = 2;
pub(super) const RTC_OUT_OF_MEMORY: Status = 1;
pub(super) const NO_DEVICE: Status = 100;
pub(super) const NOT_READY: Status = 600;
/// The errors of a kernel that has faulted: an illegal address, a timeout, an assertion, a trap and their kin.
pub(super) const GPU_FAULTS: [Status; 9] = [700, 702, 710, 714, 715, 716, 717, 718, 719];
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const EVENT_DISABLE_TIMING: c_uint = 2;

pub(super) const HIP_NO_BINARY_FOR_GPU: Status = 209;

pub(super) const CU_MULTIPROCESSOR_COUNT: c_int = 16;
pub(super) const CU_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub(super) const CU_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub(super) const CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub(super) const CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub(super) const CU_TENSOR_MAP_UINT8: c_int = 0;
pub(super) const CU_TENSOR_MAP_UINT16: c_int = 1;
pub(super) const CU_TENSOR_MAP_INTERLEAVE_NONE: c_int = 0;
pub(super) const CU_TENSOR_MAP_SWIZZLE_64B: c_int = 2;
pub(super) const CU_TENSOR_MAP_SWIZZLE_128B: c_int = 3;
pub(super) const CU_TENSOR_MAP_L2_PROMOTION_256B: c_int = 3;
pub(super) const CU_TENSOR_MAP_FILL_ZERO: c_int = 0;

/// `CUtensorMap`.
#[repr(C, align(64))]
pub(super) struct TensorMap(pub [u64; 16]);

/// `hipDeviceProp_tR0600`, which ROCm 6 and 7 share, with only the fields that are read.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Properties {
    _before_shared: [u8; 296],
    pub shared_bytes: u64,
    _before_wave: [u8; 4],
    pub wave: c_int,
    _before_units: [u8; 76],
    pub units: c_int,
    _before_integrated: [u8; 4],
    pub integrated: c_int,
    _before_target: [u8; 760],
    pub target: [u8; 256],
    _rest: [u8; 56],
}

const _: () = assert!(size_of::<Properties>() == 1472 && std::mem::offset_of!(Properties, target) == 1160);

/// `CUlaunchAttribute`, for an attribute whose value is one integer.
#[repr(C, align(8))]
pub(super) struct LaunchAttribute {
    id: [c_int; 2],
    value: [c_int; 16],
}

/// Lets a kernel start before the one ahead of it in the stream has ended.
pub(super) const CU_LAUNCH_OVERLAPPING: LaunchAttribute = {
    const PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;
    let mut value = [0; 16];
    value[0] = 1;
    LaunchAttribute { id: [PROGRAMMATIC_STREAM_SERIALIZATION, 0], value }
};

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig<'a> {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: &'a LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `hipKernelNodeParams`.
#[repr(C)]
pub(super) struct AmdKernelNode {
    pub block: [c_uint; 3],
    pub extra: *mut Handle,
    pub function: Handle,
    pub grid: [c_uint; 3],
    pub arguments: *mut Handle,
    pub shared_bytes: c_uint,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub(super) struct NvidiaKernelNode {
    pub function: Handle,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub arguments: *mut Handle,
    pub extra: *mut Handle,
    /// A kernel and a context, which count only if there is no function.
    pub unused: [Handle; 2],
}

/// `CUgraphEdgeData`: the port that an edge leaves by, the one that it enters by, its type, and zeros.
pub(super) type Edge = [u8; 8];

/// What `CU_LAUNCH_OVERLAPPING` is in a graph: the programmatic port, and the programmatic type.
pub(super) const CU_EDGE_OVERLAPPING: Edge = [1, 0, 1, 0, 0, 0, 0, 0];

/// Which of an entry's names to look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Platform {
    Amd,
    Nvidia,
}

macro_rules! table {
    ($(#[$doc:meta])* $table:ident $(, $linked:ident)? { $($field:ident = $($name:ident)|+ ($($argument:ty),*);)+ }) => {
        $(#[$doc])*
        pub(super) struct $table {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Status,)+
        }

        impl $table {
            /// # Safety
            /// `library` must be the vendor's, and must stay loaded for as long as the table is used.
            pub unsafe fn load(library: &Library, platform: Platform) -> Result<Self, String> {
                Ok(Self {$(
                    $field: {
                        let names = [$(stringify!($name)),+];
                        let name = names[if platform == Platform::Amd { 0 } else { names.len() - 1 }];
                        // SAFETY: the field's type is the signature in that vendor's header.
                        *unsafe { library.get(name) }.map_err(|_| format!("it lacks {name}"))?
                    },
                )+})
            }
        }

        table!(@link $($linked)?; $table { $($field = $($name)|+ ($($argument),*);)+ });
    };
    (@link ; $($rest:tt)*) => {};
    (@link $linked:ident; $table:ident { $($field:ident = $name:ident $(| $other:ident)? ($($argument:ty),*);)+ }) => {
        #[cfg(feature = "hip-link")]
        impl $table {
            pub fn $linked() -> Self {
                Self {$(
                    // SAFETY: the same function under the same C signature, with its enums read as integers.
                    $field: unsafe {
                        std::mem::transmute::<*const (), unsafe extern "C" fn($($argument),*) -> Status>(linked::$name as *const ())
                    },
                )+}
            }
        }
    };
}

pub(super) use table;

#[cfg(feature = "hip-link")]
mod linked {
    pub use hip_sys::hiprt::*;

    // hip-sys binds the function of ROCm 5, whose struct differs.
    unsafe extern "C" {
        pub fn hipGetDevicePropertiesR0600(properties: *mut super::Properties, device: i32) -> i32;
    }

    unsafe extern "C" {
        pub fn hipPeekAtLastError() -> i32;
        pub fn hipGetLastError() -> i32;
    }

    // hip-sys binds no graphs. Only their addresses are taken, and the tables have their signatures.
    unsafe extern "C" {
        pub fn hipGraphCreate();
        pub fn hipGraphAddKernelNode();
        pub fn hipGraphInstantiateWithFlags();
        pub fn hipGraphLaunch();
        pub fn hipGraphExecDestroy();
        pub fn hipGraphDestroy();
    }
}

table! {
    /// What libamdhip64 and libcuda have in common.
    Runtime, linked {
        init = hipInit | cuInit (c_uint);
        version = hipRuntimeGetVersion | cuDriverGetVersion (*mut c_int);
        device_count = hipGetDeviceCount | cuDeviceGetCount (*mut c_int);
        device_name = hipDeviceGetName | cuDeviceGetName (*mut c_char, c_int, c_int);
        device_memory = hipDeviceTotalMem | cuDeviceTotalMem_v2 (*mut usize, c_int);
        allocate = hipMalloc | cuMemAlloc_v2 (*mut Address, usize);
        free = hipFree | cuMemFree_v2 (Address);
        allocate_pinned = hipHostMalloc | cuMemHostAlloc (*mut Handle, usize, c_uint);
        free_pinned = hipHostFree | cuMemFreeHost (Handle);
        set_bytes = hipMemsetD8Async | cuMemsetD8Async (Address, u8, usize, Handle);
        copy_in = hipMemcpyHtoDAsync | cuMemcpyHtoDAsync_v2 (Address, *const c_void, usize, Handle);
        copy_out = hipMemcpyDtoHAsync | cuMemcpyDtoHAsync_v2 (*mut c_void, Address, usize, Handle);
        create_stream = hipStreamCreateWithFlags | cuStreamCreate (*mut Handle, c_uint);
        await_stream = hipStreamSynchronize | cuStreamSynchronize (Handle);
        destroy_stream = hipStreamDestroy | cuStreamDestroy_v2 (Handle);
        create_event = hipEventCreateWithFlags | cuEventCreate (*mut Handle, c_uint);
        record_event = hipEventRecord | cuEventRecord (Handle, Handle);
        query_event = hipEventQuery | cuEventQuery (Handle);
        await_event = hipEventSynchronize | cuEventSynchronize (Handle);
        destroy_event = hipEventDestroy | cuEventDestroy_v2 (Handle);
        load_module = hipModuleLoadData | cuModuleLoadData (*mut Handle, *const c_void);
        find_function = hipModuleGetFunction | cuModuleGetFunction (*mut Handle, Handle, *const c_char);
        unload_module = hipModuleUnload | cuModuleUnload (Handle);
        launch = hipModuleLaunchKernel | cuLaunchKernel
            (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle);
        create_graph = hipGraphCreate | cuGraphCreate (*mut Handle, c_uint);
        instantiate_graph = hipGraphInstantiateWithFlags | cuGraphInstantiateWithFlags (*mut Handle, Handle, u64);
        launch_graph = hipGraphLaunch | cuGraphLaunch (Handle, Handle);
        destroy_executable = hipGraphExecDestroy | cuGraphExecDestroy (Handle);
        destroy_graph = hipGraphDestroy | cuGraphDestroy (Handle);
    }
}

table! {
    /// AMD's way to describe and select a device, and the error that it keeps for each thread.
    AmdDevices, linked {
        properties = hipGetDevicePropertiesR0600 (*mut Properties, c_int);
        current = hipGetDevice (*mut c_int);
        select = hipSetDevice (c_int);
        last_error = hipPeekAtLastError ();
        take_last_error = hipGetLastError ();
        add_kernel_node = hipGraphAddKernelNode (*mut Handle, Handle, *const Handle, usize, *const AmdKernelNode);
    }
}

table! {
    /// NVIDIA's way to describe and select a device.
    NvidiaDevices {
        device = cuDeviceGet (*mut c_int, c_int);
        attribute = cuDeviceGetAttribute (*mut c_int, c_int, c_int);
        retain_context = cuDevicePrimaryCtxRetain (*mut Handle, c_int);
        release_context = cuDevicePrimaryCtxRelease_v2 (c_int);
        push_context = cuCtxPushCurrent_v2 (Handle);
        pop_context = cuCtxPopCurrent_v2 (*mut Handle);
        set_function_attribute = cuFuncSetAttribute (Handle, c_int, c_int);
        launch_as = cuLaunchKernelEx (*const LaunchConfig, Handle, *mut Handle, *mut Handle);
        add_kernel_node = cuGraphAddKernelNode_v2 (*mut Handle, Handle, *const Handle, usize, *const NvidiaKernelNode);
        encode_tensor_map = cuTensorMapEncodeTiled
            (*mut TensorMap, c_int, u32, Address, *const u64, *const u64, *const u32, *const u32, c_int, c_int, c_int, c_int);
    }
}

table! {
    /// Edges of a graph that have a type, which came with CUDA 12.3.
    NvidiaEdges {
        add = cuGraphAddDependencies_v2 (Handle, *const Handle, *const Handle, *const Edge, usize);
    }
}

table! {
    /// What hipRTC and NVRTC have in common.
    Rtc {
        version = hiprtcVersion | nvrtcVersion (*mut c_int, *mut c_int);
        create = hiprtcCreateProgram | nvrtcCreateProgram
            (*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        compile = hiprtcCompileProgram | nvrtcCompileProgram (Handle, c_int, *const *const c_char);
        log_size = hiprtcGetProgramLogSize | nvrtcGetProgramLogSize (Handle, *mut usize);
        log = hiprtcGetProgramLog | nvrtcGetProgramLog (Handle, *mut c_char);
        code_size = hiprtcGetCodeSize | nvrtcGetCUBINSize (Handle, *mut usize);
        code = hiprtcGetCode | nvrtcGetCUBIN (Handle, *mut c_char);
        destroy = hiprtcDestroyProgram | nvrtcDestroyProgram (*mut Handle);
    }
}

table! {
    /// The targets of the compiler library behind hipRTC.
    AmdTargets {
        count = amd_comgr_get_isa_count (*mut usize);
        name = amd_comgr_get_isa_name (usize, *mut *const c_char);
    }
}

table! {
    /// NVRTC's targets.
    NvidiaTargets {
        count = nvrtcGetNumSupportedArchs (*mut c_int);
        list = nvrtcGetSupportedArchs (*mut c_int);
    }
}
