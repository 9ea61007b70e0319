//! The directions in which modules may depend on each other.

use std::collections::{BTreeMap, BTreeSet};

use crate::parse::{self, Path};
use crate::resolve::{Dependency, dependencies};

/// The folders of `src`, lowest first. Each may name those of its own layer and of earlier ones.
const LAYERS: [&[&str]; 10] = [
    &["base"],
    &["tuning"],
    &["op"],
    &["backend"],
    &["operand"],
    &["runtime"],
    &["vector", "gemm", "formats", "primitives", "sparse", "krylov", "io"],
    &["interop"],
    &["tools"],
    &["__private", "bin"],
];

const BACKENDS: [&str; 3] = ["cpu", "hip", "wgpu"];

/// For two siblings, one place where the first, or a module inside it, names the second.
type Edges<'a> = BTreeMap<(&'a [String], &'a [String]), &'a Dependency>;

/// One line for each breach. The files are given as their path from `src` and their text.
pub fn breaches<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let modules = parse::modules(files);
    let layer = |folder: &str| LAYERS.iter().position(|layer| layer.contains(&folder));
    let folders: BTreeSet<_> = modules.keys().filter_map(|path| path.first()).collect();
    let mut found: Vec<_> =
        folders.into_iter().filter(|it| layer(it).is_none()).map(|it| format!("{it} has no layer")).collect();

    let dependencies = dependencies(&modules);
    let edges: Edges = dependencies.iter().filter_map(|it| Some((siblings(&it.from, &it.to)?, it))).collect();
    for (&(from, to), example) in &edges {
        let rule = match (from, to) {
            ([from], [to]) if layer(from) < layer(to) => "points up",
            ([parent, _], [_, to]) if parent == "backend" && BACKENDS.contains(&to.as_str()) => "knows a backend",
            _ if reaches(&edges, to, from) => "is in a circle",
            _ => continue,
        };
        let [from, to, place, path] = [from, to, &example.from, &example.path].map(|path| path.join("::"));
        found.push(format!("{from} -> {to} {rule}: {place} names {path}"));
    }
    found
}

/// The ancestors of two modules that have the same parent. There are none if one module holds the other.
fn siblings<'a>(a: &'a Path, b: &'a Path) -> Option<(&'a [String], &'a [String])> {
    let depth = a.iter().zip(b).position(|(a, b)| a != b)?;
    Some((&a[..=depth], &b[..=depth]))
}

fn reaches<'a>(edges: &Edges<'a>, start: &'a [String], goal: &[String]) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(at) = open.pop() {
        let own = edges.range((at, &[][..])..).map(|(edge, _)| edge).take_while(|(from, _)| *from == at);
        open.extend(own.map(|edge| edge.1).filter(|to| seen.insert(*to)));
    }
    seen.contains(goal)
}
