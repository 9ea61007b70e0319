//! Putting a matrix into a block format. docs/formats.md has the rules, which every backend follows to the bit.

use super::Family;
use crate::base::element::ElementType::{self, Bf16, F16, F32};
use crate::base::format::{BlockFormat, Code, RUN, Scaling};
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid};
use crate::op::description::{Description, Setting, constants};
use crate::op::memory::{Operand, WORD};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::{GROUP, MAX_TRIPS};

/// The most values under one scale. One workgroup walks them twice.
pub(crate) const MAX_BLOCK: u64 = GROUP * RUN * MAX_TRIPS / 2;

/// The bits of the largest magnitude that an f32 scale is made for. It is a little short of the largest f32, so that the
/// top code times the rounded scale is finite.
pub(crate) const MAX_AMAX: u32 = 0x7f7f_fff0;

/// Values that a workgroup measures for each atomic that it makes.
const MEASURED: u64 = 16 << 10;

/// Runs that an invocation should have to itself before more invocations join in.
const RUNS_EACH: u64 = 2;

/// One pass over a non-empty `x`, which starts at a block's corner and ends at a block's edge or the matrix's.
#[derive(Clone, Debug)]
pub(crate) struct Quantize {
    pub x: Operand,
    /// An f32 for each entry: the largest finite magnitude in all of it. Only a format with a tensor scale has this.
    pub largest: Option<Operand>,
    /// Without this, the pass only raises `largest` to that of `x`.
    pub encoded: Option<Encoded>,
}

/// The parts of a block format that belong to an `x`.
#[derive(Clone, Debug)]
pub(crate) struct Encoded {
    pub format: BlockFormat,
    /// Bytes, of which each row is contiguous.
    pub codes: Operand,
    pub scales: Operand,
    /// The zero points or the tensor scales. No format has both, and a browser would refuse two absent outputs.
    pub extra: Option<Operand>,
}

/// The magnitudes that a format's codes stand for, as a float's. Integers are the subnormals of a float.
#[derive(Clone, Copy, Default)]
pub(crate) struct Levels {
    pub mantissa: i32,
    /// The exponent of the least normal one.
    pub least: i32,
    /// The one that a block's scale is made for.
    pub top: u32,
}

impl Encoded {
    pub fn levels(&self) -> Levels {
        let (mantissa, least, top) = match self.format.code {
            Code::E4M3 => (3, -6, 448),
            Code::E5M2 => (2, -14, 57344),
            Code::E2M1 => (1, 0, 6),
            Code::Int8 => (8, 8, 127),
            Code::Uint4 => (8, 8, if self.format.scaling == Scaling::Gguf { 8 } else { 15 }),
        };
        Levels { mantissa, least, top }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct QuantizeKernel {
    encodes: bool,
    /// Rows are whole aligned runs of a 16- or 32-bit type, and so are their codes.
    wide: bool,
}

impl Quantize {
    /// The rows and columns that one team takes.
    pub fn block(&self) -> [u64; 2] {
        let [_, m, n] = self.x.shape.sizes();
        let (height, width) = match &self.encoded {
            Some(it) => (it.format.height, it.format.width.unwrap_or(n)),
            None => (MEASURED.div_ceil(n), MEASURED),
        };
        [height.min(m), width.min(n)]
    }

    fn blocks(&self) -> u64 {
        let ([count, m, n], [height, width]) = (self.x.shape.sizes(), self.block());
        count * m.div_ceil(height) * n.div_ceil(width)
    }

    fn runs(&self) -> u64 {
        let [height, width] = self.block();
        height * width.div_ceil(RUN)
    }

    fn team(&self) -> u64 {
        match &self.encoded {
            // Its scale has the sign of the first of the largest magnitudes, so one invocation takes them in order.
            Some(it) if it.format == BlockFormat::Q4_0 => 1,
            _ => self.runs().div_ceil(RUNS_EACH).min(GROUP).next_power_of_two(),
        }
    }

    fn levels(&self) -> Levels {
        self.encoded.as_ref().map(Encoded::levels).unwrap_or_default()
    }
}

impl Family for Quantize {
    type Form = QuantizeKernel;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        let both = |encodes| [true, false].map(|wide| QuantizeKernel { encodes, wide });
        [true, false].into_iter().flat_map(both).filter(|_| input == F32).collect()
    }

    fn describe(form: &QuantizeKernel) -> Description {
        Description::new("quantize", F32)
            .with("encodes", Setting::Flag(form.encodes))
            .with("wide", Setting::Flag(form.wide))
            .naming(constants![
                MAX_AMAX,
                POWER_OF_TWO = Scaling::PowerOfTwo,
                ROUNDED_UP = Scaling::PowerOfTwoRoundedUp,
                TWO_LEVEL = Scaling::TwoLevel,
                RANGE = Scaling::Range,
                GGUF = Scaling::Gguf,
            ])
            .sharing(GROUP * 2 * WORD)
    }

    fn parameters(form: &QuantizeKernel, p: &mut Parameters<Self>) {
        p.matrix("x", Read, if form.wide { Item::Vector } else { Item::Word }, |op| &op.x);
        if form.encodes {
            let item = if form.wide { Item::Word } else { Item::AtomicWord };
            p.matrix("codes", Write, item, |op| op.encoded.as_ref().map(|it| &it.codes));
            p.matrix("scales", Write, Item::AtomicWord, |op| op.encoded.as_ref().map(|it| &it.scales));
            p.matrix("extra", Write, Item::AtomicWord, |op| op.encoded.as_ref().and_then(|it| it.extra.as_ref()));
            p.side("largest", |op| &op.largest);
            p.size("scaling", |op| op.encoded.as_ref().map_or(0, |it| it.format.scaling as u64));
            p.size("bits", |op| op.encoded.as_ref().map_or(0, |it| it.format.code.bits()));
            p.flag("is_integer", |op| op.encoded.as_ref().is_some_and(|it| it.format.code.is_integer()));
            p.size("top", |op| op.levels().top.into());
            p.exponent("mantissa", |op| op.levels().mantissa);
            p.exponent("least", |op| op.levels().least);
        } else {
            p.matrix("largest", Write, Item::AtomicWord, |op| &op.largest);
        }
        p.size("blocks", Self::blocks).called("the number of blocks");
        p.size("m", |op| op.x.shape.rows.len);
        p.size("n", |op| op.x.shape.cols.len);
        p.size("height", |op| op.block()[0]);
        p.size("width", |op| op.block()[1]);
        p.size("team", Self::team);
        p.flag("goes_down", |op| op.x.shape.rows.gap() < op.x.shape.cols.gap());
    }

    fn form(&self) -> QuantizeKernel {
        let lies_along = |it: &Operand, elements| it.is_aligned(it.shape.cols, it.shape.rows, elements);
        let wide = matches!(self.x.ty, F32 | F16 | Bf16)
            && self.x.shape.cols.len.is_multiple_of(RUN)
            && lies_along(&self.x, self.x.lanes())
            && self.encoded.as_ref().is_none_or(|it| lies_along(&it.codes, it.format.row_bytes(RUN)));
        QuantizeKernel { encodes: self.encoded.is_some(), wide }
    }

    fn grid(&self) -> Grid {
        /// Rounding one element takes about as long as moving this many bytes.
        const ROUNDING: u64 = 16;
        let (teams, each) = (GROUP / self.team(), 2 * self.x.traffic() + ROUNDING);
        Grid { groups: self.blocks().div_ceil(teams), cost: Cost::of(teams * self.runs() * RUN * each) }
    }
}

#[cfg(test)]
impl Audit for Quantize {
    const LOOPS: &[(&str, usize)] = &[("quantize", 2)];

    fn trips(&self, _: ReadWords) -> u64 {
        2 * (self.runs().div_ceil(self.team()) + 1)
    }

    fn work(&self) -> Work {
        Work::Bytes(all(self.x.shape.sizes()) * all([2 * self.x.ty.size() + 1]))
    }
}
