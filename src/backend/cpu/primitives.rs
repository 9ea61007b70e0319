//! The steps between a model's products, on the host.

use std::ops::Range;

use super::effort::{SCALAR, START};
use super::mapped::Mapped;
use super::number::{Wide, room_for, with_wide};
use super::simd::vectorised;
use super::tiles::{LINE, Place, Tiles, len};
use super::{Reference, threads};
use crate::op::blocks::stretches;
use crate::op::{GROUP, Gather, Multiply, RowFormula, Rowwise};

/// The bits of an integer, with no sign extended.
fn integer(operand: &Mapped, entry: u64, row: u64, col: u64) -> u64 {
    let element = operand.element(entry, row, col);
    if operand.ty.size() == 4 { element.bits::<u32>(0).into() } else { element.bits(0) }
}

impl Reference for Multiply {
    fn run(&self) {
        let [x, y, z] = [&self.x, &self.y, &self.z].map(Mapped::new);
        let tiles = Tiles::of_lines(z.shape.sizes(), Some(x.shape));
        threads::share(tiles.count(), tiles.effort(), &|numbers| {
            let (mut for_x, mut for_y) = (Vec::<f64>::new(), Vec::new());
            for place in numbers.map(|number| tiles.get(number)) {
                for row in place.rows {
                    let [x, y, z] = [&x, &y, &z].map(|operand| operand.line(place.entry, row, place.cols.clone()));
                    let (products, y) = (x.copy(&mut for_x), y.view::<f64>(&mut for_y));
                    vectorised!(products.iter_mut().zip(y).for_each(|(x, y)| *x *= y));
                    // SAFETY: tasks have different tiles, and the slice of y is used no more.
                    unsafe { z.write(products) }
                }
            }
        });
    }
}

impl Reference for Gather {
    fn run(&self) {
        with_wide!(self.out.ty, W => gather::<W>(self));
    }
}

fn gather<W: Wide>(op: &Gather) {
    let [table, ids, out] = [&op.table, &op.ids, &op.out].map(Mapped::new);
    let tiles = Tiles::of_lines(out.shape.sizes(), None);
    threads::share(tiles.count(), tiles.effort(), &|numbers| {
        let mut buffer = Vec::new();
        for Place { entry, rows, cols } in numbers.map(|number| tiles.get(number)) {
            for row in rows {
                let (id, values) = (integer(&ids, entry, row, 0), room_for(&mut buffer, len(&cols)));
                match id.checked_sub(op.first).filter(|&source| source < table.shape.rows.len) {
                    Some(source) => table.line(entry, source, cols.clone()).read(values),
                    None if op.first == 0 && id >= op.table_rows => values.fill(W::narrow(f64::NAN)),
                    None => continue,
                }
                // SAFETY: tasks have different tiles.
                unsafe { out.line(entry, row, cols.clone()).write(values) }
            }
        }
    });
}

/// One row of a [`Rowwise`]. Only the task that has it uses that row of any output.
struct Row<'a> {
    op: &'a Rowwise,
    x: &'a Mapped<'a>,
    y: &'a Mapped<'a>,
    weight: Option<&'a Mapped<'a>>,
    entry: u64,
    number: u64,
    buffers: &'a mut [Vec<f64>; 2],
}

impl<'a> Row<'a> {
    /// Writes y, after `change` has made it of x and of the weights, which are absent or as many.
    fn map(&mut self, change: impl Fn(&mut [f64], &[f64])) {
        let [values, weights] = &mut *self.buffers;
        for cols in stretches(0..self.x.shape.cols.len, LINE) {
            let line = |operand: &Mapped<'a>| operand.line(self.entry, self.number, cols.clone());
            let values = line(self.x).copy(values);
            change(values, self.weight.map_or(&[], |weight| line(weight).view(weights)));
            // SAFETY: the row is this task's, and x was copied.
            unsafe { line(self.y).write(values) }
        }
    }

    fn store_integer(&self, output: &Mapped, col: u64, value: u64) {
        let element = output.element(self.entry, self.number, col);
        // SAFETY: the row is this task's, and nothing borrows from an output.
        unsafe {
            if output.ty.size() == 4 {
                element.write_as(&[value], |value| value as u32);
            } else {
                element.write_as(&[value], |value| value);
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
    fn finish(self, row: &mut Row);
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

    fn finish(self, row: &mut Row) {
        let sum = if self.peak.is_finite() { self.sum } else { f64::NAN };
        row.map(|values, _| values.iter_mut().for_each(|x| *x = share_of(*x, self.peak) / sum));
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

    fn finish(self, row: &mut Row) {
        let RowFormula::RmsNorm { eps, .. } = &row.op.formula else { unreachable!("only an RMS norm sums squares") };
        let root = if self.0.is_finite() { (self.0 / row.op.width as f64 + f64::from(*eps)).sqrt() } else { f64::NAN };
        row.map(|values, weights| {
            vectorised!(values.iter_mut().zip(weights).for_each(|(x, weight)| *x = *x / root * weight))
        });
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

    fn finish(self, row: &mut Row) {
        row.store_integer(row.y, 0, self.col.into());
    }
}

fn pass<S: Summary>(op: &Rowwise) {
    let weight = if let RowFormula::RmsNorm { weight, .. } = &op.formula { Some(Mapped::new(weight)) } else { None };
    let [given, found] = [&op.given, &op.found].map(|operand| operand.as_ref().map(Mapped::new));
    let ([x, y], [count, m, n]) = ([&op.x, &op.y].map(Mapped::new), op.x.shape.sizes());
    let summary = |row: &mut Row, cols: Range<u64>| {
        let joined = match &given {
            Some(given) => cols.map(|col| S::unpack(integer(given, row.entry, row.number, col))).reduce(S::join),
            None => {
                let values = x.line(row.entry, row.number, cols.clone()).view(&mut row.buffers[0]);
                values.iter().zip(op.first + cols.start..).map(|(&value, col)| S::of(value, col)).reduce(S::join)
            }
        };
        joined.expect("no part is empty")
    };
    threads::share(count * m, n * SCALAR + START, &|rows| {
        let buffers = &mut [Vec::new(), Vec::new()];
        for (entry, number) in rows.map(|row| (row / m, row % m)) {
            let mut row = Row { op, x: &x, y: &y, weight: weight.as_ref(), entry, number, buffers };
            let all = 0..given.as_ref().unwrap_or(&x).shape.cols.len;
            let Some(found) = &found else {
                summary(&mut row, all).finish(&mut row);
                continue;
            };
            for (part, cols) in (0..).zip(stretches(all, if given.is_some() { GROUP } else { Rowwise::PART })) {
                let packed = summary(&mut row, cols).pack();
                row.store_integer(found, part, packed);
            }
        }
    });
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
