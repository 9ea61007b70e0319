//! Which modules a module depends on: those that its paths lead through, with re-exports followed to their source.
//!
//! A method call has no path, so it is not seen when a higher folder adds the method to a lower one's type.

use std::collections::BTreeSet;

use crate::parse::{Modules, Path};

/// The module `from` spells `path`, which leads through the module `to`.
pub struct Dependency {
    pub from: Path,
    pub to: Path,
    pub path: Path,
}

pub fn dependencies(modules: &Modules) -> Vec<Dependency> {
    let mut found = Vec::new();
    for (from, module) in modules {
        let imports = module.imports.values().flatten().map(|path| (path, true));
        for (path, may_be_module) in imports.chain(module.mentions.iter().map(|path| (path, false))) {
            let trail = Resolver { modules, asked: Vec::new() }.follow(from, path, may_be_module).unwrap_or_default();
            let trail = BTreeSet::from_iter(trail);
            found.extend(trail.into_iter().map(|to| Dependency { from: from.clone(), to, path: path.clone() }));
        }
    }
    found
}

/// The modules on the way to something. The last one is that thing, or defines it.
type Trail = Vec<Path>;

struct Resolver<'a> {
    modules: &'a Modules,
    /// The look-ups under way, since globs may import each other.
    asked: Vec<(Path, String)>,
}

impl Resolver<'_> {
    /// `None` for a path that starts outside the tree, or at a local name.
    fn follow(&mut self, from: &Path, path: &[String], may_be_module: bool) -> Option<Trail> {
        let mut trail = vec![from.clone()];
        for (index, name) in path.iter().enumerate() {
            let at = trail.last().unwrap();
            let step = match name.as_str() {
                "crate" if from.starts_with(&["bin".into()]) => Some(vec![from[..2].to_vec()]),
                "crate" => Some(vec![Path::new()]),
                "super" => at.split_last().map(|(_, parent)| vec![parent.to_vec()]),
                "self" => Some(Trail::new()),
                _ => self.look_up(from, at, name, may_be_module || index + 1 < path.len()),
            };
            match step {
                Some(step) => trail.extend(step),
                None if index == 0 => return None,
                // A variant, a method, or an item that a macro defines.
                None => break,
            }
        }
        Some(trail)
    }

    fn look_up(&mut self, asker: &Path, at: &Path, name: &String, may_be_module: bool) -> Option<Trail> {
        let child = [&at[..], std::slice::from_ref(name)].concat();
        if may_be_module && self.modules.contains_key(&child) {
            return Some(vec![child]);
        }
        let (module, question) = (self.modules.get(at)?, (at.clone(), name.clone()));
        let is_visible = |name: &str| asker.starts_with(at) || module.exported.contains(name);
        if module.defined.contains(name) && is_visible(name) {
            return Some(vec![at.clone()]);
        }
        if self.asked.contains(&question) {
            return None;
        }
        self.asked.push(question);
        let imported = |name: &str| module.imports.get(name).filter(|_| is_visible(name));
        let trail = match imported(name) {
            Some(paths) => paths.iter().filter_map(|path| self.follow(at, path, may_be_module)).reduce(join),
            None => imported("*").into_iter().flatten().find_map(|glob| {
                let to_source = self.follow(at, glob, true)?;
                let rest = self.look_up(at, to_source.last().unwrap(), name, may_be_module)?;
                Some(join(to_source, rest))
            }),
        };
        self.asked.pop();
        trail
    }
}

fn join(first: Trail, second: Trail) -> Trail {
    [first, second].concat()
}
