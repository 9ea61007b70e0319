//! What each module defines, imports and mentions, as its source spells it.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Item, Meta, Token, UseTree, Visibility};

/// The names between the `::` of a path. A module goes by its path from `src`.
pub type Path = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub defined: BTreeSet<String>,
    /// What `use` brings in, by the name that it gets. Globs are under `*`.
    pub imports: BTreeMap<String, Vec<Path>>,
    /// The names that are `pub` in some degree, which are all that a glob brings in from outside.
    pub exported: BTreeSet<String>,
    /// The paths in types, expressions, patterns and macros.
    pub mentions: BTreeSet<Path>,
}

pub type Modules = BTreeMap<Path, Module>;

/// Parses files that are given as their path from `src` and their text. Unit tests are left out.
pub fn modules<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Modules {
    let mut reader = Reader::default();
    for (name, text) in files {
        let parts = name.trim_end_matches(".rs").split('/');
        reader.at = parts.filter(|part| !["lib", "main", "mod"].contains(part)).map(String::from).collect();
        reader.module();
        reader.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{name}: {error}")));
    }
    let Reader { mut modules, for_tests, .. } = reader;
    modules.retain(|path, _| !for_tests.iter().any(|tests| path.starts_with(tests)));
    modules
}

#[derive(Default)]
struct Reader {
    modules: Modules,
    at: Path,
    /// The modules that only unit tests have. They may have files of their own.
    for_tests: Vec<Path>,
}

impl Reader {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.at.clone()).or_default()
    }

    fn import(&mut self, mut path: Path, tree: &UseTree, visibility: &Visibility) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                return self.import([path, vec![step.ident.to_string()]].concat(), &step.tree, visibility);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree, visibility));
            }
            UseTree::Name(it) => (Some(&it.ident), None),
            UseTree::Rename(it) => (Some(&it.ident), Some(it.rename.to_string())),
            UseTree::Glob(_) => (None, Some("*".into())),
        };
        path.extend(last.filter(|last| *last != "self").map(ToString::to_string));
        let name = name.unwrap_or_else(|| path.last().unwrap().clone());
        self.export(&name, visibility);
        self.module().imports.entry(name).or_default().push(path);
    }

    fn export(&mut self, name: &str, visibility: &Visibility) {
        if !matches!(visibility, Visibility::Inherited) {
            self.module().exported.insert(name.into());
        }
    }

    /// A macro's tokens need not be Rust, so every run of names joined by `::` counts as a path.
    fn scan(&mut self, prefix: &Path, tokens: TokenStream) {
        let (mut path, mut colons) = (Path::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(it) if it.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 {
                path = prefix.clone();
            }
            match token {
                TokenTree::Ident(name) => {
                    path.push(name.to_string());
                    self.module().mentions.insert(path.clone());
                }
                TokenTree::Group(group) => self.scan(&path, group.stream()),
                _ => {}
            }
        }
    }
}

/// Whether a `cfg` holds only in a build of the tests.
fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::List(list) if list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|terms| terms.iter().any(needs_test)),
        _ => condition.path().is_ident("test"),
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|it| {
        it.path().is_ident("test") || it.path().is_ident("cfg") && it.parse_args().is_ok_and(|it| needs_test(&it))
    })
}

impl Visit<'_> for Reader {
    fn visit_item(&mut self, item: &Item) {
        let definition = match item {
            Item::Fn(it) if is_for_tests(&it.attrs) => return,
            Item::Mod(it) if is_for_tests(&it.attrs) => {
                return self.for_tests.push([self.at.clone(), vec![it.ident.to_string()]].concat());
            }
            Item::Mod(it) => {
                self.at.push(it.ident.to_string());
                self.module();
                visit::visit_item_mod(self, it);
                self.at.pop();
                return;
            }
            Item::Use(it) if it.leading_colon.is_some() || is_for_tests(&it.attrs) => return,
            Item::Use(it) => return self.import(Path::new(), &it.tree, &it.vis),
            Item::Const(it) => Some((&it.ident, &it.vis)),
            Item::Enum(it) => Some((&it.ident, &it.vis)),
            Item::Fn(it) => Some((&it.sig.ident, &it.vis)),
            Item::Macro(it) => it.ident.as_ref().map(|name| (name, &Visibility::Inherited)),
            Item::Static(it) => Some((&it.ident, &it.vis)),
            Item::Struct(it) => Some((&it.ident, &it.vis)),
            Item::Trait(it) => Some((&it.ident, &it.vis)),
            Item::Type(it) => Some((&it.ident, &it.vis)),
            Item::Union(it) => Some((&it.ident, &it.vis)),
            _ => None,
        };
        if let Some((name, visibility)) = definition {
            self.export(&name.to_string(), visibility);
            self.module().defined.insert(name.to_string());
        }
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.module().mentions.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.scan(&Path::new(), call.tokens.clone());
        visit::visit_macro(self, call);
    }
}
