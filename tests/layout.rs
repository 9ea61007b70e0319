//! The tree keeps the shape that docs/architecture.md gives it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The library's modules. Each may name those of its own layer, and of the layers below.
const LAYERS: [&[&str]; 7] = [
    &["lib", "conformance", "measure", "mocked"],
    &["interop"],
    &["gemm", "io", "krylov", "sparse", "vector"],
    &[
        "algorithm",
        "argument",
        "batch",
        "buffer",
        "device",
        "listing",
        "pending",
        "queue",
        "scalar",
        "transfer",
        "trust",
        "view",
    ],
    &["backend"],
    &["tuning"],
    &["activation", "element", "error", "file", "fp8", "info", "layout", "report", "selector", "shape"],
];

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The text that follows each `prefix` in the code, as far as it is one name. Comments and unit tests do not count.
fn names_after(prefix: &str, file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.lines().take_while(|line| *line != "#[test]").filter(|line| !line.trim_start().starts_with("//"));
    let name = |rest: &str| rest.chars().take_while(|&c| c.is_ascii_lowercase() || c == '8').collect::<String>();
    code.flat_map(|line| line.split(prefix).skip(1).map(name)).collect()
}

#[test]
fn imports_point_one_way() {
    let layer = |name: &str| LAYERS.iter().position(|layer| layer.contains(&name));
    for file in files(Path::new("src")).iter().filter(|file| file.extension().is_some_and(|it| it == "rs")) {
        let module = file.iter().nth(1).unwrap().to_str().unwrap().trim_end_matches(".rs");
        if module == "bin" {
            continue;
        }
        let own = layer(module).unwrap_or_else(|| panic!("{module} has no layer"));
        for name in names_after("crate::", file) {
            assert!(layer(&name).is_none_or(|other| other >= own), "{} names {name}", file.display());
        }
    }
}

#[test]
fn no_backend_knows_another() {
    let backends = ["cpu", "hip", "wgsl"];
    for own in backends {
        for file in files(&Path::new("src/backend").join(own)) {
            let names = [names_after("backend::", &file), names_after("super::", &file)].concat();
            assert!(names.iter().all(|name| name == own || !backends.contains(&&**name)), "{}", file.display());
        }
    }
}

#[test]
fn every_kernel_has_a_twin_of_the_same_name() {
    let kernels = |folder: &str| -> BTreeSet<_> {
        let own = files(Path::new(folder)).into_iter().filter(|file| file.parent() == Some(Path::new(folder)));
        own.map(|file| file.file_stem().unwrap().to_owned()).collect()
    };
    assert_eq!(kernels("shaders"), kernels("hip_kernels"));
}
