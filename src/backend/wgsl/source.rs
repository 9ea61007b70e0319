//! Rendering a kernel's WGSL from the templates in `shaders/`.

use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};

use super::adapter::Profile;
use super::tiles;
use crate::backend::Engine;
use crate::backend::launch::Kernel;
use crate::element::ElementType;
use crate::error::{Result, error};

macro_rules! embed {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../../shaders/", $name)))),+] };
}

const FILES: &[(&str, &str)] = embed![
    "copy.wgsl",
    "dot.wgsl",
    "fill.wgsl",
    "gemm_combine.wgsl",
    "gemm_direct.wgsl",
    "gemm_matrix.wgsl",
    "gemm_registers.wgsl",
    "trsm_gather.wgsl",
    "trsm_level.wgsl",
    "trsm_steps.wgsl",
    "trsm_waiting.wgsl",
    "lib/common.wgsl",
    "lib/epilogue.wgsl",
    "lib/macros.wgsl",
    "lib/product.wgsl",
    "lib/slot.wgsl",
];

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_loader(|name| Ok(FILES.iter().find(|file| file.0 == name).map(|file| file.1.to_owned())));
    templates
});

pub(super) fn render(kernel: Kernel, profile: &Profile) -> Result<String> {
    let (file, values) = match kernel {
        Kernel::Fill => ("fill.wgsl", context! {}),
        Kernel::Copy => ("copy.wgsl", context! {}),
        Kernel::Gemm(kernel) => {
            let tiling = tiles::named(kernel.variant);
            let file = match tiling.engine {
                Engine::Baseline => "gemm_direct.wgsl",
                Engine::Registers => "gemm_registers.wgsl",
                Engine::MatrixCores => "gemm_matrix.wgsl",
            };
            let values = context! {
                input => kernel.input.name(),
                a => Serde(kernel.a),
                b => Serde(kernel.b),
                quads => kernel.quads.map(ElementType::name),
                tile => Serde(tiling.tile),
                share => Serde(tiling.share),
                fragment => tiling.share.k,
                subgroup => profile.subgroup,
            };
            (file, values)
        }
        Kernel::GemmCombine => ("gemm_combine.wgsl", context! { quads => () }),
        Kernel::Dot(kernel) => (
            "dot.wgsl",
            context! { input => kernel.input.name(), partner => Serde(kernel.partner), wide => kernel.wide },
        ),
        Kernel::TrsmGather => ("trsm_gather.wgsl", context! {}),
        Kernel::TrsmLevel => ("trsm_level.wgsl", context! {}),
        Kernel::TrsmSteps { rescue } => ("trsm_steps.wgsl", context! { rescue }),
        Kernel::TrsmWaiting => ("trsm_waiting.wgsl", context! {}),
    };
    let source = TEMPLATES.get_template(file).and_then(|template| template.render(values));
    source.map_err(|cause| error!(Unsupported, "{file} does not render: {cause:#}"))
}
