//! The vendors' real compilers on every variant, for every target, with no GPU.
//!
//! `scripts/test amd nvidia` installs the tools and runs these tests. What each target should offer is
//! written out in them, so that a variant or a native type that goes missing is a failure.

mod amd;
mod amd_tools;
mod banks;
mod figures;
mod nvidia;
mod trip;

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs};

use super::driver::Card;
use super::source::Source;
use super::target::Target;
use crate::backend::gpu::cache::Cache;
use crate::base::element::ElementType::{self, F16, F32};
use crate::base::error::Result;
use crate::op::{Capabilities, Engine, GemmKernel, Grouping, Kernel};

/// The inputs that all matrix cores take, as they are or widened.
fn narrow_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|ty| ty.is_narrow())
}

/// A target's place among several that divide a list of kernels between them, and how many they are.
#[derive(Clone, Copy)]
struct Turn(usize, usize);

impl Turn {
    fn takes(self, index: usize) -> bool {
        index % self.1 == self.0
    }
}

fn capabilities(target: &Target) -> Capabilities {
    super::capabilities(&Card::absent(target.clone()))
}

fn is_waiting(kernel: &Kernel) -> bool {
    matches!(kernel, Kernel::Solve((kernel, _)) if kernel.waits())
}

fn on_matrix_cores(kernel: &Kernel) -> Option<&GemmKernel> {
    match kernel {
        Kernel::Product(product) if product.variant.engine == Engine::MatrixCores => Some(product),
        _ => None,
    }
}

/// The families of a target's matrix kernels for block formats, as their names start.
fn coded_families(target: &Target) -> BTreeSet<&'static str> {
    let variants = capabilities(target).gemm.into_iter();
    let coded = variants.filter(|variant| variant.engine == Engine::MatrixCores && variant.pairs().is_some());
    coded.filter_map(|variant| variant.name.split('-').next()).collect()
}

/// The kernels to compile for a target, which must have matrix kernels for just the dense `matrix_inputs`.
///
/// With `WAVELIN_TEST_ALL` that is all of them. Otherwise it is each tile, each input of the matrix cores and
/// a waiting solve. Of the other matrix kernels it takes its turn `within_kind`, among the targets that have the same
/// instruction, and of the rest its turn `within_vendor`.
fn kernels(target: &Target, matrix_inputs: &[ElementType], within_kind: Turn, within_vendor: Turn) -> Vec<Kernel> {
    let all = env::var_os("WAVELIN_TEST_ALL").is_some();
    let device = capabilities(target);
    let (matrices, plain): (Vec<_>, Vec<_>) =
        device.gemm.iter().partition(|variant| variant.engine == Engine::MatrixCores);
    let inputs: HashSet<_> = matrices.iter().filter(|it| it.pairs().is_none()).map(|it| it.input).collect();
    assert_eq!(inputs, matrix_inputs.iter().copied().collect(), "the inputs of {}'s matrix kernels", target.name);

    let every = ElementType::ALL.iter().flat_map(|&ty| Kernel::all(ty, &device));
    let (waiting, others): (Vec<_>, Vec<_>) =
        every.filter(|it| !matches!(it, Kernel::Product(_))).partition(is_waiting);
    let share = |list: Vec<Kernel>| list.into_iter().enumerate().filter(move |&(i, _)| all || within_vendor.takes(i));
    let mut kernels: Vec<_> = share(others).chain(share(waiting)).map(|(_, kernel)| kernel).collect();
    assert!(kernels.iter().any(is_waiting), "{} has no turn at a waiting solve", target.name);

    for (variants, turn, is_matrix) in [(plain, within_vendor, false), (matrices, within_kind, true)] {
        let (mut tiles, mut inputs) = (HashSet::new(), HashSet::new());
        // Those whose turn it is come first, so that few others are needed.
        let mut variants: Vec<_> = variants.into_iter().enumerate().map(|(i, it)| (turn.takes(i), it)).collect();
        variants.sort_by_key(|&(is_due, _)| !is_due);
        for (is_due, variant) in variants {
            let is_new = tiles.insert(variant.name) | (is_matrix && inputs.insert(variant.input));
            let count = match variant.input {
                F32 | F16 if all => 3,
                // The second form has neither input along k, which takes the most registers.
                F16 if is_matrix && (is_due || turn.0 == 0) && variant.tile[0] >= 128 => 2,
                _ => usize::from(all || is_due || is_new),
            };
            let is_for_experts = is_due && variant.input == F16 && variant.tile[0] >= 128;
            let is_wanted = |(i, form): &(usize, GemmKernel)| match form.store.grouping {
                _ if *i < count || (all && (variant.pairs().is_some() || form.a.ty != form.b.ty)) => true,
                // The targets divide the forms for block formats between them.
                _ if is_matrix && variant.pairs().is_some() => i % 8 == within_vendor.0,
                Some(grouping) => {
                    (all && matches!(variant.input, F32 | F16)) || (is_for_experts && grouping == Grouping::Rows)
                }
                None => false,
            };
            let forms = GemmKernel::samples(variant).into_iter().enumerate().filter(is_wanted);
            kernels.extend(forms.map(|(_, form)| Kernel::Product(form)));
        }
    }
    kernels
}

/// What `make` says of a kernel. It is kept on disk for as long as the source and the compiler stay the same.
fn listing(kernel: &Kernel, source: &Source, compiler: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> String {
    let key = ["listing", compiler, &source.text].into_iter().chain(source.options.iter().map(String::as_str));
    let listing = Cache::from_env().get_or_make(key, make).unwrap_or_else(|error| panic!("{kernel:?}: {error}"));
    String::from_utf8_lossy(&listing).into_owned()
}

/// The output of a program whose last argument is a file that holds `input`.
fn tool(program: impl AsRef<OsStr>, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let (program, file) = (program.as_ref(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, input).unwrap();
    let output = Command::new(program).args(arguments).arg(file.path()).output();
    let output = output.unwrap_or_else(|error| panic!("{program:?}: {error}"));
    assert!(output.status.success(), "{program:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
