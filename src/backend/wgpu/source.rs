//! Rendering a kernel's WGSL from the templates in `shaders/`.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::adapter::{F64_AMAX, Profile};
use super::declare;
use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::op::{Kernel, Setting};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the delimiters are the usual ones"));
    templates.set_loader(|name| Ok(FILES.get_file(name).and_then(|file| file.contents_utf8()).map(str::to_owned)));
    templates
});

/// What a template knows of a type. `kind` is the name of its number.
fn element(ty: ElementType) -> Value {
    context! {
        name => ty.name(),
        kind => ty.name().to_uppercase(),
        size => ty.size(),
        real => ty.real().name(),
        is_complex => ty.is_complex(),
        is_narrow => ty.is_narrow(),
        is_fp8 => ty.is_fp8(),
    }
}

fn values(settings: &[(&'static str, Setting)]) -> Value {
    let value = |setting: &Setting| match *setting {
        Setting::Flag(flag) => flag.into(),
        Setting::Count(count) => count.into(),
        Setting::Type(ty) => ty.map(element).into(),
        Setting::Word(word) => word.into(),
        Setting::Group(ref members) => values(members),
    };
    Value::from_pairs(settings.iter().map(|(name, setting)| (*name, value(setting))))
}

pub(super) fn render(kernel: &Kernel, profile: &Profile) -> Result<String> {
    let (description, parameters) = (kernel.describe(), kernel.parameters());
    let values = context! {
        declarations => declare::kernel(&description, &parameters),
        sides => declare::side_bindings(&parameters),
        number => element(description.number),
        threads => description.threads,
        in_browser => profile.in_browser,
        f64_amax => profile.features.contains(F64_AMAX),
        ..values(&description.settings)
    };
    let file = format!("{}.wgsl", description.file);
    let source = TEMPLATES.get_template(&file).and_then(|template| template.render(values));
    source.map_err(|cause| error!(Unsupported, "{file} does not render: {cause:#}"))
}
