//! The controls in injector.cpp, and the two drivers that have them.

use std::error::Error;
use std::ffi::{CString, c_char, c_long};
use std::path::Path;
use std::{env, fs};

use libloading::{Library, Symbol};
use serde_json::{Value, json};

use crate::native;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Fault {
    Exhausted = 1,
    /// The device is lost, or the compiler gives up.
    Broken,
    /// The work is not done, and nothing says so. Later calls succeed.
    Killed,
}

/// What a driver has handed out and not got back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Live {
    pub objects: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Injector(&'static Library);

impl Injector {
    /// # Safety
    /// No other thread may have started.
    pub unsafe fn for_hip() -> Result<Self, Box<dyn Error>> {
        let root = native::hip_double()?;
        // SAFETY: the caller's promise.
        unsafe { env::set_var("ROCM_PATH", &root) };
        Self::load(&root)
    }

    /// # Safety
    /// No other thread may have started.
    pub unsafe fn for_vulkan() -> Result<Self, Box<dyn Error>> {
        let files = env::var("REAL_VK_DRIVER_FILES").or_else(|_| env::var("VK_DRIVER_FILES")).unwrap_or_default();
        let file = files.split(':').find(|file| file.contains("lvp_icd") && !file.contains("i686"));
        let mut manifest: Value =
            serde_json::from_slice(&fs::read(file.ok_or("VK_DRIVER_FILES must name lavapipe")?)?)?;
        let sources = [
            ("injector.h", include_str!("injector.h")),
            ("injector.cpp", include_str!("injector.cpp")),
            ("vulkan.cpp", include_str!("vulkan.cpp")),
        ];
        let root = native::build("faulty-vulkan", &sources, &[])?;
        let real = std::mem::replace(&mut manifest["ICD"]["library_path"], json!(root.join("lib/libdouble.so")));
        // Another process may be reading it.
        let draft = tempfile::NamedTempFile::new_in(&root)?;
        fs::write(&draft, manifest.to_string())?;
        draft.persist(root.join("icd.json"))?;
        // SAFETY: the caller's promise.
        unsafe {
            env::set_var("REAL_VULKAN_DRIVER", real.as_str().ok_or("the manifest names no library")?);
            // For a trial that runs in a process of its own.
            env::set_var("REAL_VK_DRIVER_FILES", &files);
            env::set_var("VK_DRIVER_FILES", root.join("icd.json"));
            env::set_var("VK_ICD_FILENAMES", root.join("icd.json"));
        }
        Self::load(&root)
    }

    fn load(root: &Path) -> Result<Self, Box<dyn Error>> {
        // SAFETY: it was built from this folder's sources.
        Ok(Self(Box::leak(Box::new(unsafe { Library::new(root.join("lib/libdouble.so")) }?))))
    }

    fn function<F>(self, name: &str) -> Symbol<'static, F> {
        // SAFETY: each caller gives the signature in injector.cpp.
        unsafe { self.0.get(name) }.expect("injector.cpp has it")
    }

    /// Lets `function` succeed `after` times, and makes it fail from then on.
    pub fn arm(self, function: &str, after: c_long, fault: Fault) {
        let name = CString::new(function).expect("a C name");
        self.function::<extern "C" fn(*const c_char, c_long, Fault)>("injector_arm")(name.as_ptr(), after, fault);
    }

    /// Ends the fault, and says whether any call met it.
    pub fn lift(self) -> bool {
        self.function::<extern "C" fn() -> bool>("injector_lift")()
    }

    /// While it is set, the device finishes nothing that it is not waited for. The HIP double also skips its kernels.
    pub fn set_lazy(self, value: bool) {
        self.function::<extern "C" fn(bool)>("injector_set_lazy")(value);
    }

    /// While it is set, lavapipe calls itself an integrated GPU.
    pub fn set_disguised(self, value: bool) {
        self.function::<extern "C" fn(bool)>("injector_set_disguised")(value);
    }

    /// While it is set, lavapipe says that it can keep subnormals.
    pub fn set_claims_subnormals(self, value: bool) {
        self.function::<extern "C" fn(bool)>("injector_set_claims_subnormals")(value);
    }

    /// On the HIP double, as the program around wavelin would call them.
    pub fn take_last_hip_error(self) -> i32 {
        self.function::<extern "C" fn() -> i32>("hipGetLastError")()
    }

    pub fn select_hip_device(self, device: i32) -> i32 {
        self.function::<extern "C" fn(i32) -> i32>("hipSetDevice")(device)
    }

    pub fn live_kernels(self) -> usize {
        self.function::<extern "C" fn() -> usize>("injector_count_kernels")()
    }

    pub fn set_memory(self, bytes: usize) {
        self.function::<extern "C" fn(usize)>("injector_set_memory")(bytes);
    }

    pub fn live(self) -> Live {
        let mut live = Live::default();
        self.function::<extern "C" fn(&mut usize, &mut usize)>("injector_count")(&mut live.objects, &mut live.bytes);
        live
    }
}
