//! One record for each GEMM kernel that a device offers, and the forms that it is compiled in.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::GROUP;
use super::description::Setting;
use super::epilogue::Store;
use super::groups::Grouping;
use super::tiling::{Engine, Tiling};
use crate::base::element::ElementType;
use crate::base::format::Code;
use crate::base::summation::Summation;
use crate::tuning::{GemmKey, Rate};

/// Multiply-adds of f32 in the time of one byte.
pub(crate) const PRODUCTS_PER_BYTE: f64 = 8.0;

/// What a consumer GPU takes for a multiply-add of f64, in those of f32.
const DOUBLE_PRODUCT: f64 = 16.0;

/// The name of [`GemmVariant::vendor`].
pub(crate) const VENDOR: &str = "vendor";

/// What decides whether a variant can take a product, and how fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GemmProblem {
    pub key: GemmKey,
    /// Whether both inputs are strided batches of lines that start on whole vectors and run forwards. For a
    /// product with a block format, whether that [has whole runs](super::Coded::has_whole_runs).
    pub is_regular: bool,
    /// Whether it has groups. The key then has the sizes of an average one, and k is never split.
    pub is_grouped: bool,
    /// The least that the caller allows.
    pub summation: Summation,
}

impl GemmProblem {
    /// With regular inputs and the default summation.
    #[cfg(any(test, feature = "cli"))]
    pub fn usual(key: GemmKey) -> Self {
        Self { key, is_regular: true, is_grouped: false, summation: Summation::Full }
    }
}

/// One GEMM kernel of a device for one input type. That type and its name tell it from the device's others.
#[derive(Clone)]
pub(crate) struct GemmVariant {
    pub name: &'static str,
    pub engine: Engine,
    /// A's type. A variant for one FP8 type takes any other as B, and [those for f32](crate::base::input::InputType::with) take the unlike pairs.
    pub input: ElementType,
    /// The rows, columns and depth that a workgroup takes at a time. A baseline packs elements of
    /// any rows and entries into a workgroup, so its tile is one element.
    pub tile: [u64; 3],
    pub rate: Rate,
    pub summation: Summation,
    /// The more general variant that this one is a faster case of. That one takes whatever this one declines, and
    /// stands for both in a tuning file.
    pub fallback: Option<&'static str>,
    /// Absent if the kernel is not one of ours.
    pub program: Option<Program>,
}

/// How one of our own GEMM kernels is built.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub tiling: Tiling,
    /// The files of its matrix instruction, stager and loop, as in [`Description::parts`](super::Description::parts).
    pub parts: &'static [&'static str],
    pub settings: Vec<(&'static str, Setting)>,
    pub threads: u64,
    pub shared_bytes: u64,
    /// Whether a copy engine feeds it, which takes only regular inputs. Its workgroups then take tile after tile.
    pub is_bulk: bool,
    /// Whether it has shared memory for a table of the epilogue's terms.
    pub tabulates: bool,
    /// If both inputs are among these types, they are staged in shared memory as they are.
    pub staged_raw: Vec<ElementType>,
    /// What they are converted to otherwise. Without this, it takes only those types, and only along k.
    pub staged_as: Option<ElementType>,
}

impl Program {
    /// For a tiling that needs no matrix instruction, and so is built alike on every device.
    pub fn plain(tiling: Tiling, input: ElementType) -> Self {
        Self {
            tiling,
            parts: &[],
            settings: Vec::new(),
            threads: tiling.threads(1),
            shared_bytes: tiling.staged_bytes(input.compute().size()),
            is_bulk: false,
            tabulates: false,
            staged_raw: Vec::new(),
            staged_as: Some(input.compute()),
        }
    }

    /// The types in which it holds these inputs in shared memory.
    pub fn staged(&self, inputs: [ElementType; 2]) -> [ElementType; 2] {
        let is_raw = inputs.iter().all(|ty| self.staged_raw.contains(ty));
        self.staged_as.filter(|_| !is_raw).map_or(inputs, |ty| [ty; 2])
    }
}

impl GemmVariant {
    pub fn new(program: Program, input: ElementType, rate: Rate) -> Self {
        let Tiling { name, engine, tile, .. } = program.tiling;
        Self {
            name,
            engine,
            input,
            tile: [tile.m, tile.n, tile.k],
            rate,
            summation: Summation::Full,
            fallback: None,
            program: Some(program),
        }
    }

    /// Stands for all the kernels of a vendor's library. No device lists it, since no model can rate it.
    pub fn vendor(input: ElementType) -> Self {
        let rate = Rate { speed: 1.0, occupancy: 0.0, overhead: 0.0 };
        Self {
            name: VENDOR,
            engine: Engine::MatrixCores,
            input,
            tile: [1; 3],
            rate,
            summation: Summation::Full,
            fallback: None,
            program: None,
        }
    }

    /// Its program, if that cannot convert inputs as it stages them.
    fn raw_only(&self) -> Option<&Program> {
        self.program.as_ref().filter(|program| program.staged_as.is_none())
    }

    /// Its program, if a copy engine feeds that.
    pub fn bulk(&self) -> Option<&Program> {
        self.program.as_ref().filter(|program| program.is_bulk)
    }

    /// Whether it is one of our kernels for block formats.
    pub fn decodes(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.tiling.decodes)
    }

    /// Whether it takes this product, or else why not.
    pub fn admits(&self, &GemmProblem { key, is_regular, summation, .. }: &GemmProblem) -> Result<(), String> {
        let GemmKey { a, b, .. } = key;
        let is_raw = |program: &Program| program.staged_raw.iter().any(|&ty| b == ty.into());
        match self.raw_only() {
            _ if key.ty() != self.input => Err(format!("it is for {} inputs, and a is {a} and b is {b}", self.input)),
            _ if self.decodes() && !key.has_blocks() => Err("it is for block formats".into()),
            _ if self.decodes() && self.engine != Engine::Baseline && !is_regular => {
                Err("it needs k to be a multiple of 8, and groups that lie in order".into())
            }
            _ if !self.decodes() && key.has_blocks() && self.program.is_some() => {
                Err("it decodes no block format".into())
            }
            _ if self.engine == Engine::MatrixCores && a != b && !self.input.is_fp8() => {
                Err(format!("it cannot multiply {a} by {b}"))
            }
            Some(program) if !is_raw(program) => Err(format!("it cannot decode {b} in registers")),
            Some(_) if !(key.a_along_k && key.b_along_k) => Err("it needs both inputs to lie along k".into()),
            _ if self.bulk().is_some() && !is_regular => Err("it needs aligned, strided inputs".into()),
            _ if self.summation != Summation::Full && self.summation != summation => Err("its sums are short".into()),
            _ => Ok(()),
        }
    }

    /// The way to load an input, given which way it lies and whether its lines that way start on whole vectors.
    pub fn fetch(&self, ty: ElementType, lies_along_k: bool, is_aligned: impl FnOnce(bool) -> bool) -> Fetch {
        let is_tiled = self.engine != Engine::Baseline;
        if self.decodes() {
            return Fetch::dense(ty, true, is_tiled && lies_along_k && is_aligned(true));
        }
        let can_be_wide = self.engine == Engine::MatrixCores || (is_tiled && ty.compute() == ElementType::F32);
        // A block of one row or column lies neither way, whatever the product that it was cut from does.
        let along_k = is_tiled && (lies_along_k || self.raw_only().is_some());
        Fetch::dense(ty, along_k, self.bulk().is_some() || (can_be_wide && is_aligned(along_k)))
    }

    /// Workgroups for `count` results of `m` by `n`.
    pub fn groups(&self, count: u64, m: u64, n: u64) -> u64 {
        match self.engine {
            Engine::Baseline => (count * m * n).div_ceil(GROUP),
            _ => count * m.div_ceil(self.tile[0]) * n.div_ceil(self.tile[1]),
        }
    }

    /// Of one workgroup, for each step of k. Matrix cores get no credit, since a driver may emulate them.
    pub fn step_cost(&self) -> u64 {
        let least = match self.input {
            ElementType::F64 => DOUBLE_PRODUCT,
            ElementType::C64 => 4.0 * DOUBLE_PRODUCT,
            _ => 1.0,
        };
        (self.elements() as f64 * self.rate.speed.recip().max(least) / PRODUCTS_PER_BYTE).ceil() as u64
    }

    /// The elements of D that one workgroup makes.
    pub fn elements(&self) -> u64 {
        if self.engine == Engine::Baseline { GROUP } else { self.tile[0] * self.tile[1] }
    }
}

impl PartialEq for GemmVariant {
    fn eq(&self, other: &Self) -> bool {
        (self.name, self.input) == (other.name, other.input)
    }
}

impl Eq for GemmVariant {}

impl Hash for GemmVariant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name, self.input).hash(state);
    }
}

impl fmt::Debug for GemmVariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// How a kernel loads A or B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fetch {
    pub ty: ElementType,
    /// Neighbouring invocations walk along k, not along m or n.
    pub along_k: bool,
    /// Lines in that direction are contiguous and start on a whole vector. Only for types that compute
    /// in f32, or on matrix cores.
    pub wide: bool,
    /// Present for a block format, and `ty` is then the codes' storage.
    pub code: Option<Code>,
}

impl Fetch {
    pub fn dense(ty: ElementType, along_k: bool, wide: bool) -> Self {
        Self { ty, along_k, wide, code: None }
    }

    pub fn coded(code: Code) -> Self {
        Self { ty: code.storage(), along_k: true, wide: false, code: Some(code) }
    }
}

impl fmt::Display for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "{} codes", format!("{code:?}").to_lowercase()),
            None => self.ty.fmt(f),
        }
    }
}

/// Everything that a GEMM kernel is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GemmKernel {
    pub variant: Arc<GemmVariant>,
    pub a: Fetch,
    pub b: Fetch,
    pub store: Store,
    /// Whether it [sums in integers](crate::base::input::InputType::is_exact_with).
    pub is_exact: bool,
}

impl GemmKernel {
    /// A baseline stores one element at a time, whatever D allows.
    pub fn new(variant: &Arc<GemmVariant>, a: Fetch, b: Fetch, store: Store) -> Self {
        let quads = store.quads.filter(|_| variant.engine != Engine::Baseline);
        Self { variant: Arc::clone(variant), a, b, store: Store { quads, ..store }, is_exact: false }
    }

    /// A variant's form for aligned A times transposed B, and then one for each other way to fetch A and B, with the
    /// ways to store in turn. Last come those for unlike inputs and for groups.
    pub fn samples(variant: &Arc<GemmVariant>) -> Vec<Self> {
        if variant.decodes() {
            return Self::coded_samples(variant);
        }
        // Two bits for each input, in an order that puts the unlike ones first.
        const FETCHES: [usize; 16] = [15, 10, 1, 11, 14, 4, 0, 5, 2, 3, 6, 7, 8, 9, 12, 13];
        let (input, compute, mut forms) = (variant.input, variant.input.compute(), Vec::new());
        for (i, bits) in FETCHES.into_iter().enumerate() {
            let fetch = |bits: usize| variant.fetch(input, bits & 1 != 0, |_| bits & 2 != 0);
            let quads = [Some(input), Some(compute), None][i % 3].filter(|_| compute == ElementType::F32);
            let form = Self::new(variant, fetch(bits), fetch(bits / 4), Store::new(compute, quads));
            forms.extend((!forms.contains(&form)).then_some(form));
        }
        if input == ElementType::F32 && variant.engine != Engine::MatrixCores {
            forms.push(Self { b: variant.fetch(ElementType::Bf16, true, |_| true), ..forms[0].clone() });
        }
        forms.extend(forms[0].grouped());
        forms
    }

    /// The same form for each kind of groups, as a mixture of experts and its weight gradient would get it.
    fn grouped(&self) -> Vec<Self> {
        let with = |grouping, along_k| {
            let fetch = self.variant.fetch(self.variant.input, along_k, |is_along_k| is_along_k == along_k);
            Self { a: fetch, b: fetch, store: Store { grouping: Some(grouping), ..self.store }, ..self.clone() }
        };
        let forms = [with(Grouping::Rows, true), with(Grouping::Inner, false)];
        forms.into_iter().filter(|_| self.variant.bulk().is_none()).collect()
    }

    /// Each code as B against a dense A, the other way round, and with itself.
    fn coded_samples(variant: &Arc<GemmVariant>) -> Vec<Self> {
        use ElementType::{Bf16, E4M3, F32};
        let dense = |i: usize| variant.fetch([Bf16, F32, E4M3][i % 3], true, |_| i.is_multiple_of(2));
        let pairs = |(i, code)| [[dense(i), code], [code, dense(i + 1)], [code; 2]];
        let form = |(i, [a, b]): (usize, [Fetch; 2])| {
            let store = Store {
                grouping: (i % 4 == 3).then_some(Grouping::Rows),
                ..Store::new(F32, [Some(Bf16), None][i % 2])
            };
            Self { is_exact: [a.code, b.code] == [Some(Code::Int8); 2], ..Self::new(variant, a, b, store) }
        };
        Code::ALL.map(Fetch::coded).into_iter().enumerate().flat_map(pairs).enumerate().map(form).collect()
    }
}
