//! What the dense kernels are asked to do.

use std::ops::Range;

use super::{Factor, GROUP, Operand};
use crate::base::activation::Activation;
use crate::base::element::ElementType;
use crate::tuning::Rate;

/// A table makes a batch of chosen entries. Its row of u64 for an entry holds that entry's number in
/// the call, which every operand without a column goes by, then its numbers in A, B, C and D, or x and y.
pub(crate) const TABLE_WIDTH: usize = 5;

/// What multiplies in a GEMM kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The obvious loop, which every device runs and which needs no proof.
    Baseline,
    /// Scalar multiply-adds on a few rows of A, with B read straight into registers. Only for f32 sums.
    Stream,
    /// Scalar multiply-adds on a tile held in registers.
    Registers,
    /// Matrix instructions, which may truncate their sums of narrow types.
    MatrixCores,
}

/// One GEMM kernel of a backend for one input type, as the planner sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GemmVariant {
    pub name: &'static str,
    pub engine: Engine,
    /// A's type. A variant for one FP8 type takes any other as B.
    pub input: ElementType,
    /// The rows, columns and depth that a workgroup takes at a time. A baseline packs elements of
    /// any rows and entries into a workgroup, so its tile is one element.
    pub tile: [u64; 3],
    pub rate: Rate,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fetch {
    pub ty: ElementType,
    /// Neighbouring invocations walk along k, not along m or n.
    pub along_k: bool,
    /// Lines in that direction are contiguous and start on a whole vector. Only for types that compute
    /// in f32, or on matrix cores.
    pub wide: bool,
}

/// How a kernel stores D.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub compute: ElementType,
    /// D's type, if it computes in f32 and its rows are made of aligned runs of four. Otherwise elements
    /// are stored one by one, and the type is a run-time parameter.
    pub quads: Option<ElementType>,
}

/// Everything that a GEMM kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GemmKernel {
    pub variant: &'static str,
    pub a: Fetch,
    pub b: Fetch,
    pub store: Store,
}

/// ```text
/// Y = activation(alpha * scale_a * scale_b * sum + beta * scale_c * C + bias)
/// amax = max(amax, |Y|), where NaN is the largest
/// D = round(scale_d * Y)
/// ```
///
/// A zero alpha or beta lets nothing of its term through, not even NaN. Every factor on the device has D's sizes.
/// Nothing overflows or underflows between the sum and D.
#[derive(Clone, Debug)]
pub(crate) struct Epilogue {
    pub d: Operand,
    /// D's old contents, if absent.
    pub c: Option<Operand>,
    /// One element for each entry.
    pub amax: Option<Operand>,
    pub table: Option<Operand>,
    pub alpha: Factor,
    pub beta: Factor,
    /// Of A, B, C and D.
    pub scales: [Factor; 4],
    pub bias: Option<Operand>,
    pub activation: Option<Activation>,
}

/// How much of the formula there is, so that kernels can pass over the rest. They number these in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Terms {
    /// The sum times an alpha on the host that is far from the ends of the range, with no table.
    Plain,
    /// The sum and D's old contents, times scalars.
    Scalars,
    Fused,
}

impl Epilogue {
    /// `D = sum`.
    pub fn plain(d: Operand) -> Self {
        let (alpha, beta, scales) = (Factor::ONE, Factor::ZERO, [Factor::ONE; 4]);
        Self { d, c: None, amax: None, table: None, alpha, beta, scales, bias: None, activation: None }
    }

    /// The entries, rows and columns that it writes.
    pub fn sizes(&self) -> [u64; 3] {
        [self.table.as_ref().unwrap_or(&self.d).shape.batch.len, self.d.shape.rows.len, self.d.shape.cols.len]
    }

    pub fn store(&self) -> Store {
        let (d, compute) = (&self.d, self.d.ty.compute());
        let in_quads = compute == ElementType::F32
            && d.shape.cols.len.is_multiple_of(4)
            && d.is_aligned(d.shape.cols, d.shape.rows, 4);
        Store { compute, quads: in_quads.then_some(d.ty) }
    }

    pub fn terms(&self) -> Terms {
        let is_host = |factor: &Factor, wanted: f64| matches!(factor, Factor::Host(value) if *value == wanted.into());
        let is_plain = self.table.is_none()
            && matches!(self.alpha, Factor::Host(alpha) if (1e-12..1e12).contains(&alpha.l1_norm()))
            && is_host(&self.beta, 0.0)
            && self.scales.iter().all(|scale| is_host(scale, 1.0));
        if self.is_fused() {
            Terms::Fused
        } else if is_plain {
            Terms::Plain
        } else {
            Terms::Scalars
        }
    }

    fn is_fused(&self) -> bool {
        let varies =
            |scale: &Factor| scale.on_device().is_some_and(|v| v.shape.rows.stride != 0 || v.shape.cols.stride != 0);
        self.c.is_some()
            || self.amax.is_some()
            || self.bias.is_some()
            || self.activation.is_some()
            || self.scales.iter().any(varies)
    }

    /// Everything that has D's sizes.
    pub fn matrices(&self) -> impl Iterator<Item = &Operand> {
        let factors = [&self.alpha, &self.beta].into_iter().chain(&self.scales).filter_map(Factor::on_device);
        [&self.d].into_iter().chain(&self.c).chain(&self.bias).chain(factors)
    }

    /// Applies `change` to everything that has D's sizes.
    pub fn map(&self, change: impl Fn(&Operand) -> Operand) -> Self {
        let factor = |factor: &Factor| {
            factor.on_device().map_or_else(|| factor.clone(), |operand| Factor::Device(change(operand)))
        };
        Self {
            d: change(&self.d),
            c: self.c.as_ref().map(&change),
            amax: self.amax.clone(),
            table: self.table.clone(),
            alpha: factor(&self.alpha),
            beta: factor(&self.beta),
            scales: self.scales.each_ref().map(factor),
            bias: self.bias.as_ref().map(&change),
            activation: self.activation,
        }
    }

    /// Whether transposing would bring D's columns closer together, which is how kernels store best.
    pub fn is_column_major(&self) -> bool {
        self.d.shape.rows.gap() < self.d.shape.cols.gap()
    }

    pub fn block(&self, [entries, rows, cols]: &[Range<u64>; 3]) -> Self {
        let cut = |operand: &Operand| operand.entries_unless(&self.table, entries);
        Self {
            amax: self.amax.as_ref().map(cut),
            table: self.table.as_ref().map(|table| table.entries(entries.clone())),
            ..self.map(|operand| cut(operand).block(rows.clone(), cols.clone()))
        }
    }
}

/// The sums of `A B` for `count` entries, through an epilogue. No size is zero.
///
/// k is cut into stretches of `depth`, none empty. Stretch `p` of entry `e` goes to the
/// epilogue's entry `p * count + e`.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub kernel: GemmKernel,
    pub a: Operand,
    pub b: Operand,
    pub table: Option<Operand>,
    pub count: u64,
    /// A multiple of the tile's depth.
    pub depth: u64,
    pub epilogue: Epilogue,
}

/// Adds `parts` matrices in order, numbered as a [`Product`] leaves them, and applies the epilogue.
/// With none, the sums are zero. With one, this is every element-wise routine.
#[derive(Clone, Debug)]
pub(crate) struct Combine {
    pub terms: Option<Operand>,
    pub parts: u64,
    pub epilogue: Epilogue,
}

/// What a dot kernel makes of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub(crate) enum Reduction {
    /// The sum of `x y`.
    Dot,
    /// The same where y is x, which is then read once.
    Itself,
    Sum,
    /// The largest real or imaginary part's magnitude, or NaN if there is one.
    Largest,
    /// The sum of `|x|²`, scaled by a power of two that suits the largest element.
    Squares,
}

/// Everything that a dot kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DotKernel {
    pub input: ElementType,
    pub reduction: Reduction,
    /// Every vector is contiguous and aligned, and is read a whole [`super::VECTOR`] at a time. Only
    /// for types that compute in f32.
    pub wide: bool,
}

impl DotKernel {
    pub fn output(self) -> ElementType {
        if matches!(self.reduction, Reduction::Largest | Reduction::Squares) {
            self.input.real()
        } else {
            self.input.compute()
        }
    }
}

/// Reductions of a non-empty batch of vectors, which may have no elements.
///
/// Several teams of `team` invocations share each entry: one for each row of that entry of `out`.
#[derive(Clone, Debug)]
pub(crate) struct Dot {
    pub kernel: DotKernel,
    pub x: Operand,
    /// x again, unless the reduction has a y.
    pub y: Operand,
    pub table: Option<Operand>,
    /// Each entry's largest element, which decides the scale of its squares.
    pub largest: Option<Operand>,
    /// Takes the root of the result, and undoes that scale.
    pub root: bool,
    /// A power of two, at most [`GROUP`].
    pub team: u64,
    pub out: Operand,
}

/// `scale = amax * factor` and `inverse = 1 / scale` on f32 vectors, both kept within the normal
/// numbers. Both are 1 where amax is zero, and NaN where it is not finite.
#[derive(Clone, Debug)]
pub(crate) struct Scales {
    pub amax: Operand,
    pub factor: Factor,
    pub scale: Operand,
    pub inverse: Operand,
    /// With this the scale may also be a subnormal power of two, and `inverse * boost = 1 / scale`.
    pub boost: Option<Operand>,
}
