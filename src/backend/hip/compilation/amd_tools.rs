//! hipRTC, which is read from `ROCM_PATH`, and LLVM 22.

use super::{listing, tool};
use crate::backend::hip::compiler::Compiler;
use crate::backend::hip::library;
use crate::backend::hip::raw::Platform;
use crate::backend::hip::source::Source;
use crate::backend::hip::target::Target;
use crate::op::Kernel;

/// The release that `scripts/test` installs.
const ROCM_6_3: i32 = 60_342_134;

/// As a card of this architecture reports itself.
pub(super) fn target(architecture: &str) -> Target {
    let features = if matches!(architecture, "gfx90a" | "gfx942") { ":sramecc+:xnack-" } else { "" };
    Target {
        platform: Platform::Amd,
        name: format!("{architecture}{features}"),
        wave: if architecture.starts_with("gfx9") { 64 } else { 32 },
        shared_bytes: if architecture == "gfx950" { 160 << 10 } else { 64 << 10 },
    }
}

pub(super) fn hiprtc() -> Compiler {
    Compiler::load(Platform::Amd, ROCM_6_3, &library::folders(Platform::Amd)).unwrap()
}

/// What clang makes of a text, given a kernel's options and some more.
pub(super) fn clang_with(options: &[String], more: &[&str], text: &str) -> Vec<u8> {
    let mut arguments =
        vec!["-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-o", "-"];
    arguments.extend(options.iter().map(String::as_str).chain(more.iter().copied()));
    tool("clang-22", &arguments, text.as_bytes())
}

pub(super) enum Compile {
    Hiprtc(Compiler),
    /// It stands in for ROCm 7's hipRTC, which neither Debian 12 nor conda-forge has.
    Clang,
}

/// A code object's notes and its instructions.
pub(super) struct Listing(pub String);

impl Compile {
    pub fn hiprtc() -> Self {
        Self::Hiprtc(hiprtc())
    }

    pub fn version(&self) -> &str {
        match self {
            Self::Hiprtc(compiler) => &compiler.version,
            Self::Clang => "clang 22",
        }
    }

    pub fn listing(&self, kernel: &Kernel, source: &Source, architecture: &str) -> Listing {
        Listing(listing(kernel, source, self.version(), || {
            let code = match self {
                Self::Hiprtc(compiler) => compiler.compile(source)?,
                Self::Clang => clang_with(&source.options, &[], &source.text),
            };
            let options = ["-d", "--symbolize-operands", &format!("--mcpu={architecture}")];
            Ok([tool("llvm-readelf-22", &["--notes"], &code), tool("llvm-objdump-22", &options, &code)].concat())
        }))
    }
}

impl Listing {
    pub fn note(&self, key: &str) -> u64 {
        self.0.lines().find_map(|line| line.trim().strip_prefix(key)?.trim().parse().ok()).expect(key)
    }

    /// Whether any register goes to memory.
    pub fn spills(&self) -> bool {
        self.note(".vgpr_spill_count:") > 0 || self.note(".private_segment_fixed_size:") > 0
    }
}
