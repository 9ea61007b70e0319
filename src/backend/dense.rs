//! What the dense kernels are asked to do.

use super::{Factor, GROUP, Memory, Operand};
use crate::element::ElementType;

/// What multiplies in a GEMM kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The obvious loop, which every device runs and which needs no proof.
    Baseline,
    /// Scalar multiply-adds on a tile held in registers.
    Registers,
    /// Matrix instructions, which may truncate their sums.
    MatrixCores,
}

/// One GEMM kernel of a backend, as the planner sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GemmVariant {
    pub name: &'static str,
    pub engine: Engine,
    pub inputs: &'static [ElementType],
    /// The rows, columns and depth that a workgroup takes at a time. A baseline packs elements of
    /// any rows and entries into a workgroup, so its tile is one element.
    pub tile: [u64; 3],
    /// Workgroups that one compute unit needs to reach `speed`.
    pub occupancy: u64,
    /// Throughput on a large product, where the best f32 kernel has 1.
    pub speed: f64,
}

impl GemmVariant {
    /// Workgroups for `count` results of `m` by `n`.
    pub fn groups(&self, count: u64, m: u64, n: u64) -> u64 {
        match self.engine {
            Engine::Baseline => (count * m * n).div_ceil(GROUP),
            _ => count * m.div_ceil(self.tile[0]) * n.div_ceil(self.tile[1]),
        }
    }
}

/// How a kernel loads A or B.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub(crate) struct Fetch {
    /// Neighbouring invocations walk along k, not along m or n.
    pub along_k: bool,
    /// Lines in that direction are contiguous and start on a whole vector.
    pub wide: bool,
}

/// Everything that a GEMM kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GemmKernel {
    pub variant: &'static str,
    pub input: ElementType,
    pub a: Fetch,
    pub b: Fetch,
    /// D's type, if its rows are made of aligned runs of four. Otherwise elements are stored one by
    /// one, and the type is a run-time parameter.
    pub quads: Option<ElementType>,
}

/// `D = alpha * sum + beta * D`. A zero factor lets nothing of its term through, not even NaN.
#[derive(Clone, Debug)]
pub(crate) struct Epilogue {
    pub alpha: Factor,
    pub beta: Factor,
    pub d: Operand,
}

/// The sums of `A B`, through an epilogue. No size is zero.
///
/// k is cut into `parts` stretches of `depth`, none empty. Stretch `p` of entry `e` goes to entry
/// `e * parts + p` of D.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub kernel: GemmKernel,
    pub a: Operand,
    pub b: Operand,
    pub parts: u64,
    /// A multiple of the tile's depth.
    pub depth: u64,
    pub epilogue: Epilogue,
}

/// Adds the packed f32 `partials` of a [`Product`] in order, and applies the epilogue. With no parts
/// the sums are zero.
#[derive(Clone, Debug)]
pub(crate) struct Combine {
    pub partials: Option<Memory>,
    pub parts: u64,
    pub epilogue: Epilogue,
}

/// What a dot kernel multiplies x by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Partner {
    Y,
    /// x again, which is then read once.
    X,
    /// Nothing: a plain sum, as the second pass needs.
    One,
}

/// Everything that a dot kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DotKernel {
    pub input: ElementType,
    pub partner: Partner,
    /// Every vector is contiguous and aligned, and is read a whole [`super::VECTOR`] at a time.
    pub wide: bool,
}

/// Dot products of a non-empty batch of vectors, which may have no elements.
///
/// `parts` teams of `team` invocations share each entry. Team `p` of entry `e` writes row
/// `e * parts + p` of `out`.
#[derive(Clone, Debug)]
pub(crate) struct Dot {
    pub kernel: DotKernel,
    pub x: Operand,
    /// x again, unless the partner is [`Partner::Y`].
    pub y: Operand,
    /// A power of two, at most [`GROUP`].
    pub team: u64,
    pub parts: u64,
    pub out: Operand,
}
