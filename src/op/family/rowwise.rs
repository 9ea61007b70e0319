//! Softmax, RMS norm and argmax, each of which first reduces a row to a *summary* of eight bytes.
//!
//! A team of invocations keeps a *part* of a row in registers, so the kernel has no loop that a size lengthens.
//! A row of one part is read once, by one pass. A longer one is summarised part by part, and finished by a second pass.

use super::Family;
use super::multiply::{QUAD, QuadAccess};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid, LINE_BYTES};
use crate::op::description::{Description, Setting};
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// The quads that an invocation holds. It holds twice as many where that saves a pass.
const HELD: u64 = 4;

/// Up to this many invocations take a quad each, so that neighbours share a line of memory.
const LEAST_TEAM: u64 = 8;

/// What a [`Rowwise`] makes of a row.
#[derive(Clone, Debug)]
pub(crate) enum RowFormula {
    Softmax,
    RmsNorm {
        /// Finite, and not negative.
        eps: f32,
        /// Of x's size.
        weight: Operand,
    },
    /// For rows of at most 2^31 elements.
    Argmax,
}

/// One pass over some columns of rows of a type that computes in f32. It has fewer than 2^31 parts in all.
///
/// | `given` | `found` | The pass |
/// |---|---|---|
/// | Absent | Absent | Finishes whole rows of up to [`Self::LONGEST_WHOLE`] elements |
/// | Absent | Present | Summarises each [`Self::PART`] of x |
/// | Present | Present | Joins each [`GROUP`] summaries into one |
/// | Present | Absent | Joins all of a row's summaries, at most [`GROUP`], and finishes these columns |
#[derive(Clone, Debug)]
pub(crate) struct Rowwise {
    pub formula: RowFormula,
    /// Not empty.
    pub x: Operand,
    /// Of x's size, or for argmax a column of integers.
    pub y: Operand,
    /// The column of the whole rows at which x starts, and their length.
    pub first: u64,
    pub width: u64,
    /// A row of summaries for each row of x. What their bits mean is the backend's affair.
    pub given: Option<Operand>,
    pub found: Option<Operand>,
}

/// What the kernel of a [`Rowwise`] is compiled for. Only an RMS norm has a weight, and argmax has no quads of y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RowwiseKernel {
    x: QuadAccess,
    weight: Option<QuadAccess>,
    y: Option<QuadAccess>,
    held: u64,
}

impl Rowwise {
    /// The elements in a part of a row that has several.
    pub const PART: u64 = GROUP * HELD * QUAD;
    pub const LONGEST_WHOLE: u64 = 2 * Self::PART;
    /// A type of a summary's size.
    pub const SUMMARY: ElementType = ElementType::U64;

    fn weight(&self) -> Option<&Operand> {
        if let RowFormula::RmsNorm { weight, .. } = &self.formula { Some(weight) } else { None }
    }

    fn is_argmax(&self) -> bool {
        matches!(self.formula, RowFormula::Argmax)
    }

    fn reads_x(&self) -> bool {
        self.given.is_none() || (self.found.is_none() && !self.is_argmax())
    }

    /// Of x, in each row.
    fn elements(&self) -> u64 {
        if self.reads_x() { self.x.shape.cols.len } else { 0 }
    }

    fn summaries(&self) -> u64 {
        self.given.as_ref().map_or(0, |given| given.shape.cols.len)
    }

    fn held(&self) -> u64 {
        if self.given.is_none() && self.found.is_none() && self.elements() > Self::PART { 2 * HELD } else { HELD }
    }

    /// The teams of each row.
    fn parts(&self) -> u64 {
        let of_x = self.elements().div_ceil(GROUP * self.held() * QUAD).max(1);
        self.found.as_ref().map_or(of_x, |found| found.shape.cols.len)
    }

    fn jobs(&self) -> u64 {
        self.x.shape.count() * self.x.shape.rows.len * self.parts()
    }

    /// A power of two, with room for a part and a member for each summary.
    fn team(&self) -> u64 {
        let quads = self.elements().div_ceil(QUAD);
        quads.div_ceil(self.held()).max(quads.min(LEAST_TEAM)).max(self.summaries()).min(GROUP).next_power_of_two()
    }
}

impl Family for Rowwise {
    type Form = RowwiseKernel;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        let Some(x) = QuadAccess::sample(input).filter(|_| input.compute() == ElementType::F32) else { return vec![] };
        let softmax = RowwiseKernel { x, weight: None, y: Some(x), held: HELD };
        let (rms_norm, argmax) = (RowwiseKernel { weight: Some(x), ..softmax }, RowwiseKernel { y: None, ..softmax });
        match input {
            ElementType::F32 => vec![softmax, RowwiseKernel { held: 2 * HELD, ..rms_norm }, argmax],
            ElementType::Bf16 => vec![rms_norm],
            ElementType::F16 => vec![softmax],
            _ => vec![argmax],
        }
    }

    fn describe(form: &RowwiseKernel) -> Description {
        let (formula, file) = match (form.weight, form.y) {
            (Some(_), _) => ("rms_norm", "lib/rms_norm"),
            (None, Some(_)) => ("softmax", "lib/softmax"),
            (None, None) => ("argmax", "lib/argmax"),
        };
        let description = Description::new("rowwise", ElementType::F32)
            .after(&["lib/quads", "lib/rank", file])
            .with("formula", Setting::Word(formula))
            .with("held", Setting::Count(form.held))
            .sharing(GROUP * Self::SUMMARY.size());
        let operands = [("x", Some(form.x)), ("weight", form.weight), ("y", form.y)];
        let present = operands.into_iter().filter_map(|(name, access)| Some((name, access?.setting())));
        present.fold(description, |description, (name, setting)| description.with(name, setting))
    }

    fn parameters(form: &RowwiseKernel, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Own, |op| &op.y);
        p.matrix("found", Write, Item::Own, |op| &op.found).called("the workspace");
        p.matrix("given", Read, Item::Own, |op| &op.given).called("the workspace");
        p.matrix("x", Read, Item::Own, |op| &op.x);
        if form.weight.is_some() {
            // Both are the bits of an f32 without a sign. The root of any eps but zero is a normal number.
            let eps = |op: &Self| if let RowFormula::RmsNorm { eps, .. } = op.formula { eps.abs() } else { 0.0 };
            p.matrix("weight", Read, Item::Own, Self::weight);
            p.size("root_of_eps", |op| eps(op).sqrt().to_bits().into());
            p.size("inverse_width", |op| ((op.width as f64).recip() as f32).to_bits().into());
        }
        if form.y.is_none() {
            p.size("first", |op| op.first);
        }
        p.size("jobs", Self::jobs).called("the number of rows");
        p.size("m", |op| op.x.shape.rows.len);
        p.size("n", |op| op.x.shape.cols.len);
        p.size("parts", Self::parts);
        p.size("summaries", Self::summaries);
        p.size("team", Self::team);
        p.flag("reads_x", Self::reads_x);
    }

    fn form(&self) -> RowwiseKernel {
        let (weight, y) = (self.weight().map(QuadAccess::input), QuadAccess::output(&self.y));
        RowwiseKernel { x: QuadAccess::input(&self.x), weight, y: (!self.is_argmax()).then_some(y), held: self.held() }
    }

    fn grid(&self) -> Grid {
        let (team, written) = (self.team(), Some(&self.y).filter(|_| !self.is_argmax()));
        let traffic: u64 = [Some(&self.x), self.weight(), written].into_iter().flatten().map(Operand::traffic).sum();
        let elements = self.elements().min(team * self.held() * QUAD);
        let each = LINE_BYTES + elements * traffic + self.summaries().min(team) * Self::SUMMARY.size();
        Grid { groups: self.jobs().div_ceil(GROUP / team), cost: Cost::of(GROUP / team * each) }
    }
}

#[cfg(test)]
impl Audit for Rowwise {
    fn work(&self) -> Work {
        let bytes = |operand: &Operand| all(operand.shape.sizes()) * operand.ty.size() as f64;
        let read = [self.reads_x().then_some(&self.x), self.given.as_ref()];
        Work::Bytes(read.into_iter().flatten().chain([self.found.as_ref().unwrap_or(&self.y)]).map(bytes).sum())
    }
}
