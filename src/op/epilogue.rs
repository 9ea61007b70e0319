//! What happens to a product's sums on their way to D. Element-wise routines are this alone.

use std::ops::Range;

use super::description::{Constant, Description, Setting, constants};
use super::groups::{GroupEnds, Grouping};
use super::memory::{Factor, Operand};
use super::parameters::{Access, Item, Parameters};
use crate::base::activation::Activation;
use crate::base::element::ElementType;

/// A table makes a batch of chosen entries. Its row of u64 for an entry holds that entry's number in
/// the call, which every operand without a column goes by, then its numbers in A, B, C and D, or x and y.
pub(crate) const TABLE_WIDTH: usize = 5;

/// Where each factor is in a kernel's `p.factors`. They are an array so that a rare path can loop over them.
const FACTORS: &[Constant] = constants![ALPHA = 0, BETA = 1, SCALE_A = 2, SCALE_B = 3, SCALE_C = 4, SCALE_D = 5];

/// How a kernel stores D.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub compute: ElementType,
    /// D's type, if it computes in f32 and its rows are made of aligned runs of four. Otherwise elements
    /// are stored one by one, and the type is a run-time parameter.
    pub quads: Option<ElementType>,
    pub grouping: Option<Grouping>,
}

impl Store {
    pub fn new(compute: ElementType, quads: Option<ElementType>) -> Self {
        Self { compute, quads, grouping: None }
    }

    /// A kernel that ends in the epilogue.
    pub(super) fn describe(self, file: &'static str, tabulates: bool) -> Description {
        Description::new(file, self.compute)
            .after(if self.grouping.is_some() { &["lib/groups", "lib/epilogue"] } else { &["lib/epilogue"] })
            .with("by_rows", Setting::Flag(self.grouping == Some(Grouping::Rows)))
            .with("by_inner", Setting::Flag(self.grouping == Some(Grouping::Inner)))
            .with("quads", Setting::Type(self.quads))
            .with("tabulates", Setting::Flag(tabulates && self.quads.is_some()))
            .naming(FACTORS)
            .naming(constants![PLAIN = Terms::Plain, FUSED = Terms::Fused])
            .naming(constants![RELU = number_of(Activation::Relu), GELU = number_of(Activation::Gelu)])
    }
}

/// Zero is for none.
pub(super) const fn number_of(activation: Activation) -> u64 {
    activation as u64 + 1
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
    /// Any but [`Activation::GeluErf`].
    pub activation: Option<Activation>,
    /// With no table.
    pub groups: Option<GroupEnds>,
}

/// How much of the formula there is, so that kernels can pass over the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Terms {
    /// The sum times an alpha on the host that is far from the ends of the range, with no table and no empty sum.
    Plain,
    /// The sum and D's old contents, times scalars.
    Scalars,
    Fused,
}

impl Epilogue {
    /// `D = sum`.
    pub fn plain(d: Operand) -> Self {
        let (alpha, beta, scales) = (Factor::ONE, Factor::ZERO, [Factor::ONE; 4]);
        Self { d, c: None, amax: None, table: None, alpha, beta, scales, bias: None, activation: None, groups: None }
    }

    /// The entries, rows and columns that it writes.
    pub fn sizes(&self) -> [u64; 3] {
        [self.table.as_ref().unwrap_or(&self.d).shape.batch.len, self.d.shape.rows.len, self.d.shape.cols.len]
    }

    pub fn grouping(&self) -> Option<Grouping> {
        self.groups.as_ref().map(|groups| groups.grouping)
    }

    /// The most that it writes.
    pub fn elements(&self) -> u64 {
        let [count, m, n] = self.sizes();
        m * n * if self.grouping() == Some(Grouping::Rows) { 1 } else { count }
    }

    pub fn store(&self) -> Store {
        let (d, compute) = (&self.d, self.d.ty.compute());
        let in_quads = compute == ElementType::F32
            && d.shape.cols.len.is_multiple_of(4)
            && d.is_aligned(d.shape.cols, d.shape.rows, 4);
        Store { compute, quads: in_quads.then_some(d.ty), grouping: self.grouping() }
    }

    pub fn terms(&self) -> Terms {
        let is_host = |factor: &Factor, wanted: f64| matches!(factor, Factor::Host(value) if *value == wanted.into());
        let is_plain = self.table.is_none()
            && self.grouping() != Some(Grouping::Inner)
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
        let factors = self.factors().into_iter().filter_map(Factor::on_device);
        [&self.d].into_iter().chain(&self.c).chain(&self.bias).chain(factors)
    }

    fn factors(&self) -> [&Factor; FACTORS.len()] {
        let [a, b, c, d] = &self.scales;
        [&self.alpha, &self.beta, a, b, c, d]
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
            groups: self.groups.clone(),
        }
    }

    pub fn block(&self, [entries, rows, cols]: &[Range<u64>; 3]) -> Self {
        let cut = |operand: &Operand| operand.entries_unless(&self.table, entries);
        Self {
            amax: self.amax.as_ref().map(cut),
            table: self.table.as_ref().map(|table| table.entries(entries.clone())),
            groups: self.groups.clone().map(|groups| {
                let above = if groups.grouping == Grouping::Rows { rows.start } else { 0 };
                GroupEnds { first: groups.first + entries.start, origin: groups.origin + above, ..groups }
            }),
            ..self.map(|operand| cut(operand).block(rows.clone(), cols.clone()))
        }
    }
}

impl Parameters<'_, '_, Epilogue> {
    pub(super) fn operands(mut self, store: Store) {
        self.matrix("d", Access::Write, Item::Own, |it| &it.d);
        self.matrix("amax", Access::Write, Item::Own, |it| &it.amax).bound_if(!store.compute.is_complex());
        self.side("c", |it| &it.c);
        self.side("table", |it| &it.table);
        self.side("bias", |it| &it.bias);
        for place in 0..FACTORS.len() {
            self.factor("factors", |it| it.factors()[place]);
        }
        if store.grouping.is_some() {
            let mut groups = self.of(|it| it.groups.as_ref().expect("its form has groups"));
            groups.side("ends", |it| &it.ends);
            groups.size("first_group", |it| it.first);
            groups.size("origin", |it| it.origin);
        }
    }

    pub(super) fn sizes(mut self) {
        self.size("activation", |it| it.activation.map_or(0, number_of));
        self.size("extent", |it| it.terms() as u64);
        self.size("results", |it| it.sizes()[0]).called("the batch count");
        self.size("m", |it| it.sizes()[1]);
        self.size("n", |it| it.sizes()[2]);
    }
}
