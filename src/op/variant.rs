//! One record for each GEMM kernel that a device offers.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::GROUP;
use super::description::Setting;
use super::fetch::Fetch;
use super::pairs::{Packing, Pairs};
use super::tiling::{Engine, Tiling};
use crate::base::element::ElementType;
use crate::base::format::BlockFormat;
use crate::base::input::InputType;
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
    /// Whether both inputs are strided batches of lines that start on whole vectors and run forwards.
    pub is_regular: bool,
    /// These two matter only where an input is in a block format.
    pub packing: Packing,
    pub has_zero_points: bool,
    /// Whether it has groups. The key then has the sizes of an average one, and k is never split.
    pub is_grouped: bool,
    /// The least that the caller allows.
    pub summation: Summation,
}

impl GemmProblem {
    /// With regular inputs and the default summation.
    #[cfg(any(test, feature = "cli"))]
    pub fn usual(key: GemmKey) -> Self {
        let (packing, summation) = (Packing::Chunks, Summation::Full);
        Self { key, is_regular: true, packing, has_zero_points: false, is_grouped: false, summation }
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
    /// The most that any of its forms needs.
    pub shared_bytes: u64,
    /// What the form for these inputs needs, where that is often far less.
    pub shared_for: Option<fn(&Tiling, [Fetch; 2]) -> u64>,
    /// Whether a copy engine feeds it, which takes only regular inputs. Its workgroups then take tile after tile.
    pub is_bulk: bool,
    /// Whether it has shared memory for a table of the epilogue's terms.
    pub tabulates: bool,
    /// If both inputs are among these types, they are staged in shared memory as they are. For
    /// pairs that [are halves](Pairs::are_halves) these are the 16-bit types that it multiplies, and codes are decoded to the other input's.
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
            shared_for: None,
            is_bulk: false,
            tabulates: false,
            staged_raw: Vec::new(),
            staged_as: Some(input.compute()),
        }
    }

    /// The types in which it holds these inputs in shared memory.
    pub fn staged(&self, inputs: [ElementType; 2]) -> [ElementType; 2] {
        if self.tiling.pairs.is_some_and(Pairs::are_halves)
            && let Some(half) = inputs.into_iter().find(|ty| self.staged_raw.contains(ty))
        {
            return [half; 2];
        }
        let is_raw = inputs.iter().all(|ty| self.staged_raw.contains(ty));
        self.staged_as.filter(|_| !is_raw).map_or(inputs, |ty| [ty; 2])
    }

    /// Whether a kernel that decodes to halves has a 16-bit type for these inputs, or else why not.
    pub(super) fn has_halves_for(&self, inputs: [InputType; 2]) -> Result<(), String> {
        use ElementType::{Bf16, F16};
        let has = |ty: ElementType| inputs.contains(&ty.into());
        // A chip stages codes as bf16 if it flushes the subnormals of f16, and only E5M2 has any of those.
        let flushes = self.staged_as == Some(Bf16) && inputs.iter().any(|it| it.storage() == ElementType::E5M2);
        match [F16, Bf16].into_iter().find(|&ty| has(ty) && (!self.staged_raw.contains(&ty) || (ty == F16 && flushes)))
        {
            Some(ty) => Err(format!("it cannot decode these codes to {ty}")),
            None => Ok(()),
        }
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

    /// What it takes, if it is one of our kernels for block formats.
    pub fn pairs(&self) -> Option<Pairs> {
        self.program.as_ref()?.tiling.pairs
    }

    /// Whether it multiplies floats of 16 bits or fewer on matrix cores.
    pub fn multiplies_narrow_floats(&self) -> bool {
        self.engine == Engine::MatrixCores && self.pairs().map_or(self.input.is_narrow(), |it| it != Pairs::Integers)
    }

    /// Whether it takes this product, or else why not.
    pub fn admits(&self, problem: &GemmProblem) -> Result<(), String> {
        let key @ GemmKey { a, b, .. } = problem.key;
        match (self.program.as_ref(), self.pairs()) {
            _ if key.ty() != self.input => Err(format!("it is for {} inputs, and a is {a} and b is {b}", self.input)),
            (_, Some(_)) if !key.has_blocks() => Err("it is for block formats".into()),
            (Some(program), Some(pairs)) => {
                pairs.admits([a, b], problem.packing, problem.has_zero_points)?;
                if pairs.are_halves() { program.has_halves_for([a, b]) } else { Ok(()) }
            }
            (Some(_), None) if key.has_blocks() => Err("it decodes no block format".into()),
            _ => self.admits_dense(key),
        }?;
        if self.bulk().is_some() && !problem.is_regular {
            return Err("it needs aligned, strided inputs".into());
        }
        if self.summation != Summation::Full && self.summation != problem.summation {
            return Err("its sums are short".into());
        }
        Ok(())
    }

    fn admits_dense(&self, key @ GemmKey { a, b, .. }: GemmKey) -> Result<(), String> {
        let is_raw = |program: &Program| program.staged_raw.iter().any(|&ty| b == ty.into());
        match self.raw_only() {
            _ if self.engine == Engine::MatrixCores && a != b && !self.input.is_fp8() => {
                Err(format!("it cannot multiply {a} by {b}"))
            }
            Some(program) if !is_raw(program) => Err(format!("it cannot decode {b} in registers")),
            Some(_) if !(key.a_along_k && key.b_along_k) => Err("it needs both inputs to lie along k".into()),
            _ => Ok(()),
        }
    }

    /// The steps of k that it takes to have one scale in this format.
    pub fn span(&self, format: BlockFormat) -> u64 {
        self.pairs().map_or(0, |pairs| pairs.span(format))
    }

    /// The way to load an input, given which way it lies and whether its lines that way start on whole vectors.
    pub fn fetch(&self, ty: ElementType, lies_along_k: bool, is_aligned: impl FnOnce(bool) -> bool) -> Fetch {
        let is_tiled = self.engine != Engine::Baseline;
        match self.pairs() {
            Some(Pairs::Any | Pairs::InRuns) => {
                return Fetch::dense(ty, true, is_tiled && lies_along_k && is_aligned(true));
            }
            Some(_) => return Fetch::dense(ty, true, true),
            None => {}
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
