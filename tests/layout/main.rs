//! The tree keeps the shape that docs/architecture.md gives it.

mod parse;
mod resolve;
mod rules;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rules::breaches;

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_point_one_way() {
    let name = |file: &Path| file.iter().skip(1).map(|part| part.to_str().unwrap()).collect::<Vec<_>>().join("/");
    let sources = files(Path::new("src")).into_iter().filter(|file| file.extension().is_some_and(|it| it == "rs"));
    let sources: Vec<_> = sources.map(|file| (name(&file), fs::read_to_string(file).unwrap())).collect();
    let found = breaches(sources.iter().map(|(name, text)| (name.as_str(), text.as_str())));
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn every_kernel_has_a_twin_of_the_same_name() {
    let kernels = |folder: &str| -> BTreeSet<_> {
        let own = files(Path::new(folder)).into_iter().filter(|file| file.parent() == Some(Path::new(folder)));
        own.map(|file| file.file_stem().unwrap().to_owned()).collect()
    };
    assert_eq!(kernels("shaders"), kernels("hip_kernels"));
}

/// A small tree that keeps every rule.
const SOUND: [(&str, &str); 10] = [
    ("lib.rs", "pub use gemm::Gemm; pub use gemm::Gemm as Product;"),
    ("backend/mod.rs", "pub trait Backend {} fn open() { cpu::open(); hip::open() }"),
    ("backend/cpu.rs", "use super::Backend; pub fn open() {}"),
    ("backend/gpu.rs", "pub struct Launch;"),
    ("backend/hip/mod.rs", "use super::gpu::Launch; pub fn open() {}"),
    ("gemm/mod.rs", "use crate::backend::Backend; pub use plan::*; use request::Request; pub struct Gemm;"),
    ("gemm/plan.rs", "use super::Gemm; pub struct Plan(super::problem::Problem);"),
    ("gemm/problem.rs", "pub struct Problem;"),
    ("gemm/request.rs", "pub struct Request(super::Plan);"),
    ("sparse/mod.rs", "use crate::Gemm; pub struct Csr;"),
];

/// The breaches of the small tree once `code` has been added to `file`.
fn with(file: &str, code: &str) -> String {
    breaches(SOUND.into_iter().chain([(file, code)])).join("\n")
}

#[test]
fn an_import_that_points_up_is_found_however_it_is_spelled() {
    for code in [
        "use crate::gemm::Gemm;",
        "use crate::Gemm;",
        "use crate::{Product as Other};",
        "use crate::gemm::{self};",
        "use super::super::gemm::*;",
        "use crate::*; fn f(_: Gemm) {}",
        "use crate as root; type T = Vec<root::Gemm>;",
        "fn f() { crate::Gemm::new(); }",
        "fn f() { use crate::Gemm; }",
        "fn f() { assert!(matches!(x, crate::Gemm { .. })); }",
        "macro_rules! m { () => { use $crate::{Gemm, Other}; } }",
        "mod inner { impl crate::Gemm {} }",
        "#[test] fn first() {} use crate::Gemm;",
    ] {
        assert!(with("backend/cpu.rs", code).contains("backend -> gemm points up"), "{code}");
    }
}

#[test]
fn a_circle_is_found_at_any_depth() {
    for (file, code, edge) in [
        ("gemm/plan.rs", "use crate::sparse::Csr;", "gemm -> sparse"),
        ("gemm/problem.rs", "use super::plan::Plan;", "gemm::problem -> gemm::plan"),
        ("gemm/problem.rs", "use super::Plan;", "gemm::problem -> gemm::plan"),
        ("gemm/problem.rs", "use super::*; fn f(_: Request) {}", "gemm::problem -> gemm::request"),
        ("bin/tool/main.rs", "mod a { use crate::b; } mod b { use crate::a; }", "bin::tool::a -> bin::tool::b"),
    ] {
        assert!(with(file, code).contains(&format!("{edge} is in a circle")), "{code}");
    }
}

#[test]
fn neither_a_backend_nor_what_they_share_may_know_another() {
    let knows = |file| with(file, "fn f() { crate::backend::cpu::open() }");
    assert!(knows("backend/hip/mod.rs").contains("backend::hip -> backend::cpu knows a backend"));
    assert!(knows("backend/gpu.rs").contains("backend::gpu -> backend::cpu knows a backend"));
}

#[test]
fn a_new_folder_needs_a_layer() {
    assert_eq!(with("extra/mod.rs", ""), "extra has no layer");
}

#[test]
fn comments_strings_local_names_and_unit_tests_are_no_imports() {
    for code in [
        "/// See [`crate::Gemm`].\nconst NAME: &str = \"crate::Gemm\";",
        "use super::*; fn f(hip: u32) { println!(\"{}\", hip); }",
        "#[test] fn f() { crate::Gemm::new(); }",
        "#[cfg(test)] mod tests { use crate::Gemm; }",
    ] {
        assert_eq!(with("backend/cpu.rs", code), "", "{code}");
    }
}

#[test]
fn a_file_is_left_out_only_if_nothing_but_tests_has_it() {
    let is_found = |condition: &str| {
        let declared = format!("#[cfg({condition})] mod checks;");
        let files = [("backend/cpu.rs", declared.as_str()), ("backend/cpu/checks/inner.rs", "use crate::Gemm;")];
        breaches(SOUND.into_iter().chain(files)).join("\n").contains("backend -> gemm points up")
    };
    assert_eq!(["test", "all(test, unix)", "any(test, unix)", "not(test)"].map(is_found), [false, false, true, true]);
}

#[test]
fn a_glob_brings_in_nothing_that_is_private() {
    let parent = "pub use a::*; pub use b::*;
        mod a { use super::*; struct Own(B); }
        mod b { use super::*; pub struct B(Own); }";
    assert_eq!(with("op/mod.rs", parent), "");
}
