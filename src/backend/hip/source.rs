//! A kernel as the compiler takes it: its files from `hip_kernels/`, joined, and its options.

use include_dir::{Dir, include_dir};

use super::declare;
use super::raw::Platform;
use super::target::Target;
use crate::op::{Kernel, Setting};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/hip_kernels");

pub(super) struct Source {
    pub text: String,
    pub options: Vec<String>,
    pub threads: u64,
    pub shared_bytes: u64,
    /// Whether it may start before the launch ahead of it has ended, since it waits for that itself.
    pub overlaps: bool,
}

/// `#line` keeps the compiler's messages right.
fn section(name: &str, text: &str) -> String {
    format!("#line 1 \"{name}\"\n{text}")
}

fn file(stem: &str) -> String {
    let name = format!("{stem}.hip");
    section(&name, FILES.get_file(&name).and_then(|file| file.contents_utf8()).expect("every kernel's text is tested"))
}

fn define(name: &str, setting: &Setting, options: &mut Vec<String>) {
    let value = match setting {
        Setting::Flag(flag) => flag.to_string(),
        Setting::Count(count) => count.to_string(),
        Setting::Type(None) => return,
        Setting::Type(Some(ty)) => ty.to_string(),
        Setting::Word(word) => word.to_string(),
        Setting::Group(members) => {
            return members.iter().for_each(|(member, setting)| define(&format!("{name}_{member}"), setting, options));
        }
    };
    options.push(format!("-D{}={value}", name.to_uppercase()));
}

impl Source {
    pub fn new(kernel: &Kernel, target: &Target) -> Self {
        let it = kernel.describe();
        let mut text = file("lib/platform") + &section("element types", &declare::types());
        text.extend(["lib/common", "lib/number", "lib/unbounded"].map(file));
        text += &section("parameters", &declare::kernel(&it, &kernel.parameters()));
        text.extend(it.parts.iter().copied().chain([it.file]).map(file));

        let sizes = [
            ("wave", target.wave),
            ("threads", it.threads),
            ("shared_bytes", it.shared_bytes),
            ("resident", it.resident),
        ];
        let mut options = Vec::new();
        define("number", &Setting::Type(Some(it.number)), &mut options);
        it.settings.iter().for_each(|(name, setting)| define(name, setting, &mut options));
        sizes.into_iter().for_each(|(name, size)| define(name, &Setting::Count(size), &mut options));
        // Only the multiply-adds that are written out are fused, so every kernel rounds as its text says.
        options.extend(match target.platform {
            Platform::Amd => [format!("--offload-arch={}", target.name), "-O3".into(), "-ffp-contract=off".into()],
            Platform::Nvidia => {
                // Code with an instruction that later generations lack must say so.
                let only = if it.settings.iter().any(|setting| setting.0 == "wgmma") { "a" } else { "" };
                [format!("--gpu-architecture={}{only}", target.name), "-default-device".into(), "--fmad=false".into()]
            }
        });
        options.push("-std=c++17".into());
        let overlaps = target.can_overlap() && {
            use Kernel::*;
            matches!(kernel, Product(_) | Combine(_) | Spmm(_) | Update(_) | Solve(_) | Fill(_) | Eliminate(_))
        };
        Self { text, options, threads: it.threads, shared_bytes: it.shared_bytes, overlaps }
    }

    /// One text that compiles by itself, with the options that its first line names.
    #[cfg(feature = "cli")]
    pub fn whole(&self) -> String {
        let (defines, others): (Vec<_>, Vec<_>) =
            self.options.iter().map(String::as_str).partition(|it| it.starts_with("-D"));
        let defines = defines.iter().map(|option| format!("#define {}\n", option[2..].replacen('=', " ", 1)));
        format!("// Options: {}\n{}{}", others.join(" "), String::from_iter(defines), self.text)
    }
}
