//! The steps between a model's products, on the host.

use num_complex::Complex64;

use super::{Reference, cast, cast_mut, exclusive, load, shared, store};
use crate::op::blocks::{blocks, stretches};
use crate::op::{GROUP, Gather, Multiply, Operand, RowFormula, Rowwise};

/// Bounds the temporaries.
const BLOCK: u64 = 4096;

fn row_of(operand: &Operand, entry: u64, row: u64) -> Operand {
    operand.part([entry..entry + 1, row..row + 1, 0..operand.shape.cols.len])
}

fn each_row(operand: &Operand) -> impl Iterator<Item = (u64, u64)> {
    let [count, m, _] = operand.shape.sizes();
    (0..count).flat_map(move |entry| (0..m).map(move |row| (entry, row)))
}

fn reals(operand: &Operand) -> impl Iterator<Item = f64> + use<> {
    load(operand).into_iter().map(|value| value.re)
}

/// Rounds to the compute type first, as the kernels do.
fn store_reals(operand: &Operand, values: impl Iterator<Item = f64>) {
    store(operand, &Vec::from_iter(values.map(|value| operand.ty.compute().round(value.into()))));
}

/// The bits of integers, with no sign extended.
fn integers(operand: &Operand) -> Vec<u64> {
    let block = shared(&operand.memory);
    let read = |at| if operand.ty.size() == 4 { cast::<u32>(&block)[at as usize].into() } else { block[at as usize] };
    operand.shape.positions().map(read).collect()
}

fn store_integer(operand: &Operand, col: u64, value: u64) {
    let (mut block, at) = (exclusive(&operand.memory), operand.shape.at(0, 0, col) as usize);
    if operand.ty.size() == 4 { cast_mut(&mut block)[at] = value as u32 } else { block[at] = value }
}

impl Reference for Multiply {
    fn run(&self) {
        let sizes = self.z.shape.sizes();
        for block in blocks(sizes, [1, BLOCK.div_ceil(sizes[2]), BLOCK]) {
            let [x, y] = [&self.x, &self.y].map(|input| reals(&input.part(block.clone())));
            store_reals(&self.z.part(block), x.zip(y).map(|(x, y)| x * y));
        }
    }
}

impl Reference for Gather {
    fn run(&self) {
        for (entry, row) in each_row(&self.out) {
            let (id, out) = (integers(&row_of(&self.ids, entry, row))[0], row_of(&self.out, entry, row));
            let source = id.checked_sub(self.first).filter(|&row| row < self.table.shape.rows.len);
            for cols in stretches(0..out.shape.cols.len, BLOCK) {
                let out = out.columns(cols.clone());
                if let Some(row) = source {
                    store(&out, &load(&row_of(&self.table, entry, row).columns(cols)));
                } else if self.first == 0 && id >= self.table_rows {
                    store(&out, &vec![Complex64::from(f64::NAN); out.shape.cols.len as usize]);
                }
            }
        }
    }
}

/// What some neighbours in a row come to.
trait Summary: Copy {
    fn of(value: f64, col: u64) -> Self;
    /// `later` is of the columns that follow.
    fn join(self, later: Self) -> Self;
    fn pack(self) -> u64;
    fn unpack(bits: u64) -> Self;
    /// Writes the results of one row.
    fn finish(self, op: &Rowwise, entry: u64, row: u64);
}

/// The largest element, where NaN is the largest, and the sum of the exponentials with that one subtracted.
#[derive(Clone, Copy)]
struct Exponentials {
    peak: f64,
    sum: f64,
}

fn beats(later: f64, earlier: f64) -> bool {
    later > earlier || (later.is_nan() && !earlier.is_nan())
}

fn share_of(value: f64, peak: f64) -> f64 {
    if value == f64::NEG_INFINITY { 0.0 } else { libm::exp(value - peak) }
}

impl Summary for Exponentials {
    fn of(peak: f64, _: u64) -> Self {
        Self { peak, sum: 1.0 }
    }

    fn join(self, later: Self) -> Self {
        let (high, low) = if beats(later.peak, self.peak) { (later, self) } else { (self, later) };
        Self { sum: high.sum + low.sum * share_of(low.peak, high.peak), ..high }
    }

    fn pack(self) -> u64 {
        bytemuck::cast([self.peak as f32, self.sum as f32])
    }

    fn unpack(bits: u64) -> Self {
        let [peak, sum] = bytemuck::cast::<_, [f32; 2]>(bits).map(f64::from);
        Self { peak, sum }
    }

    fn finish(self, op: &Rowwise, entry: u64, row: u64) {
        let sum = if self.peak.is_finite() { self.sum } else { f64::NAN };
        for cols in stretches(0..op.x.shape.cols.len, BLOCK) {
            let [x, y] = [&op.x, &op.y].map(|operand| row_of(operand, entry, row).columns(cols.clone()));
            store_reals(&y, reals(&x).map(|x| share_of(x, self.peak) / sum));
        }
    }
}

/// The sum of the squares. No square of an f32 leaves the range of f64.
#[derive(Clone, Copy)]
struct Squares(f64);

impl Summary for Squares {
    fn of(value: f64, _: u64) -> Self {
        Self(value * value)
    }

    fn join(self, later: Self) -> Self {
        Self(self.0 + later.0)
    }

    fn pack(self) -> u64 {
        self.0.to_bits()
    }

    fn unpack(bits: u64) -> Self {
        Self(f64::from_bits(bits))
    }

    fn finish(self, op: &Rowwise, entry: u64, row: u64) {
        let RowFormula::RmsNorm { eps, weight } = &op.formula else { unreachable!("only an RMS norm sums squares") };
        let root = if self.0.is_finite() { (self.0 / op.width as f64 + f64::from(*eps)).sqrt() } else { f64::NAN };
        for cols in stretches(0..op.x.shape.cols.len, BLOCK) {
            let [x, weight, y] = [&op.x, weight, &op.y].map(|it| row_of(it, entry, row).columns(cols.clone()));
            store_reals(&y, reals(&x).zip(reals(&weight)).map(|(x, weight)| x / root * weight));
        }
    }
}

/// The largest element, where NaN is the largest, and its first column.
#[derive(Clone, Copy)]
struct Winner {
    value: f32,
    col: u32,
}

impl Summary for Winner {
    fn of(value: f64, col: u64) -> Self {
        Self { value: value as f32, col: col as u32 }
    }

    fn join(self, later: Self) -> Self {
        if beats(later.value.into(), self.value.into()) { later } else { self }
    }

    fn pack(self) -> u64 {
        bytemuck::cast([self.value.to_bits(), self.col])
    }

    fn unpack(bits: u64) -> Self {
        let [value, col]: [u32; 2] = bytemuck::cast(bits);
        Self { value: f32::from_bits(value), col }
    }

    fn finish(self, op: &Rowwise, entry: u64, row: u64) {
        store_integer(&row_of(&op.y, entry, row), 0, self.col.into());
    }
}

fn pass<S: Summary>(op: &Rowwise) {
    for (entry, row) in each_row(&op.x) {
        let source = row_of(op.given.as_ref().unwrap_or(&op.x), entry, row);
        let summary = |cols: std::ops::Range<u64>| {
            let (first, piece) = (op.first + cols.start, source.columns(cols));
            let joined = match op.given {
                Some(_) => integers(&piece).into_iter().map(S::unpack).reduce(S::join),
                None => reals(&piece).zip(first..).map(|(value, col)| S::of(value, col)).reduce(S::join),
            };
            joined.expect("no part is empty")
        };
        let all = 0..source.shape.cols.len;
        if let Some(found) = &op.found {
            let (found, step) = (row_of(found, entry, row), if op.given.is_some() { GROUP } else { Rowwise::PART });
            (0..).zip(stretches(all, step)).for_each(|(part, cols)| store_integer(&found, part, summary(cols).pack()));
        } else {
            summary(all).finish(op, entry, row);
        }
    }
}

impl Reference for Rowwise {
    fn run(&self) {
        match self.formula {
            RowFormula::Softmax => pass::<Exponentials>(self),
            RowFormula::RmsNorm { .. } => pass::<Squares>(self),
            RowFormula::Argmax => pass::<Winner>(self),
        }
    }
}
