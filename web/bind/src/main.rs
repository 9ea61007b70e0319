//! `bind MODULE FOLDER` writes the module and its JavaScript bindings into the folder.
//!
//! The `wasm-bindgen` command does the same, but must be installed at exactly the version in Cargo.lock.

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let [_, module, folder] = &Vec::from_iter(std::env::args_os())[..] else { bail!("usage: bind MODULE FOLDER") };
    Bindgen::new()
        .input_path(module)
        .out_name("wavelin")
        .remove_name_section(true)
        .web(true)?
        .omit_default_module_path(true)
        .generate(folder)
}
