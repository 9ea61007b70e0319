//! Dot products and the other reductions of a vector.

use super::Family;
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid};
use crate::op::description::{Description, Setting};
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// What a dot kernel makes of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Every vector is contiguous and aligned, and is read a whole [`VECTOR`](crate::op::VECTOR) at a time. Only
    /// for types that compute in f32.
    pub wide: bool,
}

impl DotKernel {
    /// Whether it has a wide form.
    pub fn can_be_wide(self) -> bool {
        self.input.compute() == ElementType::F32 && self.reduction != Reduction::Sum
    }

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

impl Dot {
    /// The teams: one for each part of each entry.
    fn results(&self) -> u64 {
        self.table.as_ref().unwrap_or(&self.x).shape.sizes()[0] * self.out.shape.rows.len
    }
}

impl Family for Dot {
    type Form = DotKernel;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        use Reduction::*;
        let both = |reduction| [true, false].map(|wide| DotKernel { input, reduction, wide });
        // Only partial sums are added plainly, and they have the compute type.
        let is_used =
            |form: &DotKernel| (!form.wide || form.can_be_wide()) && !(form.reduction == Sum && input.is_narrow());
        [Dot, Itself, Largest, Squares, Sum].into_iter().flat_map(both).filter(is_used).collect()
    }

    fn describe(form: &DotKernel) -> Description {
        let reduction = match form.reduction {
            Reduction::Dot => "Dot",
            Reduction::Itself => "Itself",
            Reduction::Sum => "Sum",
            Reduction::Largest => "Largest",
            Reduction::Squares => "Squares",
        };
        Description::new("dot", form.input.compute())
            .with("input", Setting::Type(Some(form.input)))
            .with("result", Setting::Type(Some(form.output())))
            .with("reduction", Setting::Word(reduction))
            .with("wide", Setting::Flag(form.wide))
            .sharing(GROUP * form.output().size())
    }

    fn parameters(form: &DotKernel, p: &mut Parameters<Self>) {
        let item = if form.wide { Item::Vector } else { Item::Own };
        p.matrix("out", Write, Item::Own, |op| &op.out);
        p.matrix("x", Read, item, |op| &op.x);
        p.matrix("y", Read, item, |op| &op.y).bound_if(form.reduction == Reduction::Dot);
        p.side("table", |op| &op.table);
        p.side("largest", |op| &op.largest);
        p.size("results", Self::results).called("the batch count");
        p.size("n", |op| op.x.shape.rows.len);
        p.size("parts", |op| op.out.shape.rows.len).called("the split");
        p.size("team", |op| op.team);
        p.flag("root", |op| op.root);
    }

    fn form(&self) -> DotKernel {
        self.kernel
    }

    fn grid(&self) -> Grid {
        let (teams, share) = (GROUP / self.team, self.x.shape.rows.len.div_ceil(self.out.shape.rows.len).max(1));
        Grid {
            groups: self.results().div_ceil(teams),
            cost: Cost::of(teams * share * (self.x.traffic() + self.y.traffic())),
        }
    }
}

#[cfg(test)]
impl Audit for Dot {
    const LOOPS: &[(&str, usize)] = &[("dot", 2)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.x.shape.rows.len / (self.out.shape.rows.len * self.team) / 4
    }

    fn work(&self) -> Work {
        Work::Bytes(all(self.x.shape.sizes()).max(1.0) * 2.0 * self.x.ty.size() as f64)
    }
}
