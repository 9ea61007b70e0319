//! Rendering a kernel's WGSL from the templates in `shaders/`.

use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::adapter::{F64_AMAX, Profile};
use super::tiles;
use crate::backend::gpu::launch::{Family, Kernel};
use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::op::{Engine, Fetch, Store};

macro_rules! embed {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../../shaders/", $name)))),+] };
}

const FILES: &[(&str, &str)] = embed![
    "arithmetic.wgsl",
    "copy.wgsl",
    "dot.wgsl",
    "eliminate.wgsl",
    "fill.wgsl",
    "gemm_combine.wgsl",
    "gemm_direct.wgsl",
    "gemm_matrix.wgsl",
    "gemm_registers.wgsl",
    "gemm_stream.wgsl",
    "pick.wgsl",
    "pivots.wgsl",
    "pointwise.wgsl",
    "residual.wgsl",
    "scales.wgsl",
    "spmm.wgsl",
    "trsm_level.wgsl",
    "trsm_link.wgsl",
    "trsm_steps.wgsl",
    "trsm_waiting.wgsl",
    "lib/common.wgsl",
    "lib/epilogue.wgsl",
    "lib/field.wgsl",
    "lib/macros.wgsl",
    "lib/narrow.wgsl",
    "lib/number.wgsl",
    "lib/product.wgsl",
    "lib/slot.wgsl",
    "lib/unbounded.wgsl",
];

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_loader(|name| Ok(FILES.iter().find(|file| file.0 == name).map(|file| file.1.to_owned())));
    templates
});

/// What a template knows of a type.
fn element(ty: ElementType) -> Value {
    context! { name => ty.name(), kind => ty as u32, size => ty.size(), real => ty.real().name(), is_complex => ty.is_complex() }
}

fn fetch(fetch: Fetch) -> Value {
    context! { ty => element(fetch.ty), along_k => fetch.along_k, wide => fetch.wide }
}

pub(super) fn render(kernel: Kernel, profile: &Profile) -> Result<String> {
    let output = |store: Store| {
        context! { number => element(store.compute), quads => store.quads.map(element), f64_amax => profile.features.contains(F64_AMAX) }
    };
    let typed = |ty| context! { number => element(ty) };
    let (file, values) = match kernel {
        Kernel::Fill => ("fill.wgsl", context! {}),
        Kernel::Copy => ("copy.wgsl", context! {}),
        Kernel::Gemm(kernel) => {
            let tiling = tiles::named(kernel.variant);
            let file = match tiling.engine {
                Engine::Baseline => "gemm_direct.wgsl",
                Engine::Stream => "gemm_stream.wgsl",
                Engine::Registers => "gemm_registers.wgsl",
                Engine::MatrixCores => "gemm_matrix.wgsl",
            };
            let (a, b, tile, share) = (fetch(kernel.a), fetch(kernel.b), Serde(tiling.tile), Serde(tiling.share));
            (
                file,
                context! { a, b, tile, share, fragment => tiling.share.k, subgroup => profile.subgroup, ..output(kernel.store) },
            )
        }
        Kernel::GemmCombine(store) => ("gemm_combine.wgsl", output(store)),
        Kernel::Dot(kernel) => {
            let (input, number, result) =
                (element(kernel.input), element(kernel.input.compute()), element(kernel.output()));
            ("dot.wgsl", context! { input, number, result, reduction => Serde(kernel.reduction), wide => kernel.wide })
        }
        Kernel::Scales => ("scales.wgsl", typed(ElementType::F32)),
        Kernel::TrsmLink => ("trsm_link.wgsl", typed(ElementType::F32)),
        Kernel::Typed(family, ty) => {
            let file = match family {
                Family::Arithmetic => "arithmetic.wgsl",
                Family::Pointwise => "pointwise.wgsl",
                Family::Spmm => "spmm.wgsl",
                Family::Residual => "residual.wgsl",
                Family::Pick => "pick.wgsl",
                Family::Pivots => "pivots.wgsl",
                Family::Eliminate => "eliminate.wgsl",
                Family::TrsmLevel => "trsm_level.wgsl",
                Family::TrsmSteps => "trsm_steps.wgsl",
                Family::TrsmWaiting => "trsm_waiting.wgsl",
            };
            (file, typed(ty))
        }
    };
    let source = TEMPLATES.get_template(file).and_then(|template| template.render(values));
    source.map_err(|cause| error!(Unsupported, "{file} does not render: {cause:#}"))
}
