//! A kernel as the compiler takes it: its files from `hip_kernels/`, joined, and its options.

use super::raw::Platform;
use super::target::{Instruction, Target};
use crate::backend::gpu::launch::{Family, Kernel};
use crate::base::element::ElementType;
use crate::op::{Engine, GROUP, GemmKernel, Store};

/// The files, after the four that every kernel starts with. `#line` keeps the compiler's messages right.
macro_rules! join {
    ($($file:literal),+) => { join!(@ "lib/platform.hip", "lib/common.hip", "lib/number.hip", "lib/unbounded.hip", $($file),+) };
    (@ $($file:literal),+) => { concat!($("#line 1 \"", $file, "\"\n", include_str!(concat!("../../../hip_kernels/", $file))),+) };
}

pub(super) struct Source {
    pub text: &'static str,
    pub options: Vec<String>,
    pub threads: u64,
    pub shared_bytes: u64,
}

impl Source {
    pub fn new(kernel: Kernel, target: &Target) -> Self {
        let bare = |text, shared_bytes| Self { text, options: Vec::new(), threads: GROUP, shared_bytes };
        let plain = |text, shared_bytes| bare(text, shared_bytes).define("NUMBER", ElementType::F32);
        let mut resident = 1;
        let source = match kernel {
            Kernel::Fill => plain(join!("fill.hip"), 0),
            Kernel::Copy => plain(join!("copy.hip"), 0),
            Kernel::Gemm(kernel) => Self::product(kernel, target, &mut resident),
            Kernel::GemmCombine(store) => bare(join!("lib/epilogue.hip", "gemm_combine.hip"), 0).storing(store),
            Kernel::Scales => plain(join!("scales.hip"), 0),
            Kernel::Dot(kernel) => bare(join!("dot.hip"), GROUP * kernel.output().size())
                .define("NUMBER", kernel.input.compute())
                .define("RESULT", kernel.output())
                .define("INPUT", kernel.input)
                .define("REDUCTION", format_args!("{:?}", kernel.reduction))
                .define("WIDE", kernel.wide),
            Kernel::TrsmLink => plain(join!("lib/field.hip", "trsm_link.hip"), 0),
            Kernel::Typed(family, ty) => match family {
                Family::Arithmetic => bare(join!("lib/field.hip", "arithmetic.hip"), 0),
                Family::Spmm => bare(join!("lib/field.hip", "spmm.hip"), GROUP * ty.size()),
                Family::Pointwise => bare(join!("lib/field.hip", "pointwise.hip"), 0),
                Family::Residual => bare(join!("lib/field.hip", "residual.hip"), 3 * GROUP * ty.size()),
                Family::Pick => bare(join!("lib/field.hip", "pick.hip"), 0),
                Family::Pivots => bare(join!("lib/field.hip", "pivots.hip"), 0),
                Family::Eliminate => bare(join!("lib/field.hip", "eliminate.hip"), 0),
                Family::TrsmLevel => bare(join!("lib/field.hip", "lib/slot.hip", "trsm_level.hip"), 0),
                Family::TrsmSteps => {
                    bare(join!("lib/field.hip", "lib/slot.hip", "trsm_steps.hip"), 2 * GROUP * ty.size())
                }
                Family::TrsmWaiting => {
                    bare(join!("lib/field.hip", "lib/slot.hip", "trsm_waiting.hip"), 64).define("WAITING", 1)
                }
            }
            .define("NUMBER", ty),
        };
        let sizes = [
            ("WAVE", target.wave),
            ("THREADS", source.threads),
            ("SHARED_BYTES", source.shared_bytes),
            ("RESIDENT", resident),
        ];
        let mut source = sizes.into_iter().fold(source, |source, (name, value)| source.define(name, value));
        // Only the multiply-adds that are written out are fused, so every kernel rounds as its text says.
        let options = match target.platform {
            Platform::Amd => [format!("--offload-arch={}", target.name), "-O3".into(), "-ffp-contract=off".into()],
            Platform::Nvidia => {
                // Code with an instruction that later generations lack must say so.
                let only = if source.options.iter().any(|option| option == "-DWGMMA=1") { "a" } else { "" };
                [format!("--gpu-architecture={}{only}", target.name), "-default-device".into(), "--fmad=false".into()]
            }
        };
        source.options.extend(options.into_iter().chain(["-std=c++17".into()]));
        source
    }

    fn product(kernel: GemmKernel, target: &Target, resident: &mut u64) -> Self {
        let tiling = target.tilings(kernel.a.ty).into_iter().find(|tiling| tiling.name == kernel.variant);
        let tiling = tiling.expect("variants come from this list");
        // Wider sums need all the registers that a thread can have.
        let most = if kernel.store.compute == ElementType::F32 { 1024 } else { 256 };
        *resident = tiling.resident.min(most / tiling.threads(target.wave));
        let instruction = target.instruction_in(tiling.name).filter(|_| tiling.engine == Engine::MatrixCores);
        let text = match tiling.engine {
            Engine::Baseline => join!("lib/epilogue.hip", "lib/product.hip", "gemm_direct.hip"),
            Engine::Stream => join!("lib/epilogue.hip", "lib/product.hip", "gemm_stream.hip"),
            Engine::Registers => join!("lib/epilogue.hip", "lib/product.hip", "gemm_registers.hip"),
            Engine::MatrixCores if instruction == Some(Instruction::Wgmma) => join!(
                "lib/epilogue.hip",
                "lib/product.hip",
                "lib/mma.hip",
                "lib/wgmma.hip",
                "lib/stager.hip",
                "gemm_matrix.hip"
            ),
            Engine::MatrixCores => {
                join!("lib/epilogue.hip", "lib/product.hip", "lib/mma.hip", "lib/stager.hip", "gemm_matrix.hip")
            }
        };
        let (tile, share) = (tiling.tile, tiling.share);
        let depth =
            if tiling.engine == Engine::MatrixCores && target.decodes_late(&kernel) { 2 * tile.k } else { tile.k };
        let source = Self {
            text,
            options: Vec::new(),
            threads: tiling.threads(target.wave),
            shared_bytes: target.shared_for(&tiling, kernel.a.ty),
        }
        .storing(kernel.store)
        .define("A_TYPE", kernel.a.ty)
        .define("B_TYPE", kernel.b.ty)
        .define("A_ALONG_K", kernel.a.along_k)
        .define("A_WIDE", kernel.a.wide)
        .define("B_ALONG_K", kernel.b.along_k)
        .define("B_WIDE", kernel.b.wide)
        .define("TILE_M", tile.m)
        .define("TILE_N", tile.n)
        .define("TILE_K", depth)
        .define("SHARE_M", share.m)
        .define("SHARE_N", share.n)
        .define("STAGES", tiling.stages);
        let Some(instruction) = instruction else {
            return source;
        };
        let [a, b] = target.staged(&kernel);
        source
            .define(instruction.define(), 1)
            .define("TABULATES", 1)
            .define("A_STAGED", a)
            .define("B_STAGED", b)
            .define(&format!("STAGED_{a}"), 1)
    }

    fn storing(self, store: Store) -> Self {
        store.quads.into_iter().fold(self.define("NUMBER", store.compute), |source, ty| source.define("QUADS", ty))
    }

    fn define(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.options.push(format!("-D{name}={value}"));
        self
    }
}
