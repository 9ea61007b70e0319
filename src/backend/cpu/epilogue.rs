//! The epilogue on the host, a line at a time. It is computed in f64, by vectorised passes that check each step. If one
//! came near the ends of the range, the line is computed again element by element, with unbounded exponents.

use std::ops::Range;

use num_complex::Complex64;
use parking_lot::Mutex;

use super::activation::activate;
use super::effort::SCALAR;
use super::mapped::{Line, Mapped, MappedFactor, numbers};
use super::number::{Number, Wide, checked_pass, convert, from_size, room_for};
use super::simd::vectorised;
use super::tiles::{Place, Tiles};
use super::unbounded::{Unbounded, is_ordinary, is_tame, unbound};
use super::{threads, times};
use crate::base::activation::Activation;
use crate::base::element::sealed::Convert;
use crate::base::element::{ElementType, Field};
use crate::op::{Epilogue, GroupEnds, Grouping, TABLE_WIDTH};

/// Within it, an f32 has all its digits.
const NORMAL: Range<f64> = f32::MIN_POSITIVE as f64..f32::MAX as f64;

/// An [`Epilogue`] that several tasks apply at once.
pub(super) struct Finisher<'a> {
    d: Mapped<'a>,
    c: Option<Mapped<'a>>,
    amax: Option<Mapped<'a>>,
    raising_amax: Mutex<()>,
    table: Option<Mapped<'a>>,
    alpha: MappedFactor<'a>,
    beta: MappedFactor<'a>,
    scales: [MappedFactor<'a>; 4],
    bias: Option<Mapped<'a>>,
    activation: Option<Activation>,
    groups: Option<(&'a GroupEnds, Mapped<'a>)>,
    count: u64,
    /// Whether D is just the sums.
    is_identity: bool,
}

/// A task's lines.
pub(super) struct Room<W> {
    y: Vec<W>,
    operand: Vec<W>,
}

impl<W> Room<W> {
    pub fn new() -> Self {
        Self { y: Vec::new(), operand: Vec::new() }
    }
}

/// The epilogue of one place, whose rows are given to it one by one.
pub(super) struct Finishing<'a> {
    of: &'a Finisher<'a>,
    numbers: [u64; TABLE_WIDTH],
    cols: Range<u64>,
    alpha: Complex64,
    beta: Complex64,
    /// The bits of the largest magnitude so far.
    amax: u64,
}

impl<'a> Finisher<'a> {
    pub fn new(epilogue: &'a Epilogue) -> Self {
        let Epilogue { d, c, amax, table, alpha, beta, scales, bias, activation, groups } = epilogue;
        let is_identity = [alpha].into_iter().chain(scales).all(|factor| factor.on_host() == Some(Complex64::ONE))
            && beta.on_host() == Some(Complex64::ZERO)
            && (amax.is_none() && bias.is_none() && activation.is_none());
        let ([c, amax, table, bias], d) =
            ([c, amax, table, bias].map(|it| it.as_ref().map(Mapped::new)), Mapped::new(d));
        Self {
            d,
            c,
            amax,
            raising_amax: Mutex::default(),
            table,
            alpha: MappedFactor::new(alpha),
            beta: MappedFactor::new(beta),
            scales: scales.each_ref().map(MappedFactor::new),
            bias,
            activation: *activation,
            groups: groups.as_ref().map(|groups| (groups, Mapped::new(&groups.ends))),
            count: epilogue.sizes()[0],
            is_identity,
        }
    }

    /// Whether an output may lie within the span of an input.
    pub fn writes_among(&self, input: &Mapped) -> bool {
        [&self.d].into_iter().chain(&self.amax).any(|output| output.meets(input))
    }

    /// An entry's number in the call.
    pub fn own(&self, entry: u64) -> u64 {
        numbers(self.table.as_ref(), entry)[0]
    }

    /// An entry's part of the first `len` places on an axis, if groups divide that axis. It may run backwards.
    pub fn group(&self, axis: Grouping, entry: u64, len: u64) -> Option<Range<u64>> {
        let (groups, ends) = self.groups.as_ref().filter(|(groups, _)| groups.grouping == axis)?;
        let end = |group| ends.element(0, group, 0).bits::<i32>(0).max(0) as u64;
        let edge =
            |entry: u64| (groups.first + entry).checked_sub(1).map_or(0, end).saturating_sub(groups.origin).min(len);
        Some(edge(entry)..edge(entry + 1))
    }

    /// Gives tasks the places of all tiles, each of which takes about `effort` before its epilogue. No two that are
    /// in work at once share an element of D.
    pub fn share(&self, tiles: Tiles, effort: u64, task: &(dyn Fn(&mut dyn Iterator<Item = Place>) + Sync)) {
        let own_rows = |entry| self.group(Grouping::Rows, entry, self.d.shape.rows.len);
        let place = |number| {
            let Place { entry, rows, cols } = tiles.get(number);
            let rows =
                own_rows(entry).map_or(rows.clone(), |own| own.start + rows.start..own.end.min(own.start + rows.end));
            (!rows.is_empty()).then_some(Place { entry, rows, cols })
        };
        let work = |numbers: Range<u64>| task(&mut numbers.filter_map(place));
        // An end that is less than the one before gives some rows to two groups.
        if (0..self.count).map_while(own_rows).any(|own| own.start > own.end) {
            return work(0..tiles.count());
        }
        let own_effort = tiles.effort() * if self.activation.is_some() { SCALAR } else { 1 };
        threads::share(tiles.count(), effort.saturating_add(own_effort), &work);
    }

    /// # Safety
    /// The place came to this task from [`Self::share`], and no slice of its part of D lives while a row is put.
    pub unsafe fn start(&self, place: &Place) -> Finishing<'_> {
        let numbers @ [own, ..] = numbers(self.table.as_ref(), place.entry);
        let [alpha, beta] = [&self.alpha, &self.beta].map(|factor| factor.at(own, place.rows.start, place.cols.start));
        Finishing { of: self, numbers, cols: place.cols.clone(), alpha, beta, amax: 0 }
    }
}

impl Finishing<'_> {
    /// Lets nothing of the sums through.
    pub fn without_sums(mut self) -> Self {
        self.alpha = Complex64::ZERO;
        self
    }

    /// Writes one of the place's rows.
    pub fn put<S: Number>(&mut self, row: u64, sums: &[S], room: &mut Room<S::Wide>) {
        let [.., in_d] = self.numbers;
        let d = self.of.d.line(in_d, row, self.cols.clone());
        if self.of.is_identity && self.alpha != Complex64::ZERO {
            // SAFETY: the promise made to `start`.
            return unsafe { d.write(sums) };
        }
        let y = room_for(&mut room.y, sums.len());
        if self.add_terms(row, sums, y, &mut room.operand) {
            self.conclude(row, y, &mut room.operand);
        } else {
            for ((col, y), sum) in self.cols.clone().zip(&mut *y).zip(sums) {
                *y = Convert::narrow(self.with_care(row, col, sum.widen()));
            }
        }
        // SAFETY: the same, and the slice of C has gone.
        unsafe { d.write(y) }
    }

    fn old(&self, row: u64, cols: Range<u64>) -> Option<Line<'_>> {
        let [.., in_c, in_d] = self.numbers;
        let (old, entry) = self.of.c.as_ref().map_or((&self.of.d, in_d), |c| (c, in_c));
        (self.beta != Complex64::ZERO).then(|| old.line(entry, row, cols))
    }

    /// `y = alpha * scale_a * scale_b * sums + beta * scale_c * C + bias`, if every step was safe.
    fn add_terms<S: Number>(&self, row: u64, sums: &[S], y: &mut [S::Wide], room: &mut Vec<S::Wide>) -> bool {
        let (own, cols) = (self.numbers[0], || self.cols.clone());
        let varying = [0, 1, 2].map(|i| self.of.scales[i].varying(own, row, cols()));
        let constant =
            |i: usize| varying[i].map_or_else(|| self.of.scales[i].at(own, row, self.cols.start).re, |_| 1.0);
        let [scale_a, scale_b, scale_c] = [0, 1, 2].map(constant);
        let mut is_safe = varying[2].is_none()
            && [scale_a, scale_b, scale_c].into_iter().all(|scale| is_tame(scale.into()))
            && [self.alpha, self.beta].into_iter().all(|factor| factor == Complex64::ZERO || is_tame(factor));
        if self.alpha == Complex64::ZERO {
            y.fill(Field::ZERO);
        } else {
            let factor = S::Wide::narrow(self.alpha * scale_a * scale_b);
            is_safe &=
                checked_pass(y, sums, |_, sum| (factor * convert::<S, S::Wide>(sum), convert(sum)), |_, term| term);
            for scales in varying[..2].iter().flatten() {
                is_safe &= checked_pass(y, scales.view(room), |y, scale| (y * scale, y), |_, term| term);
            }
        }
        let old = self.old(row, cols()).map(|old| (old, self.beta * scale_c));
        let bias = self.of.bias.map(|bias| (bias.line(own, row, cols()), Complex64::ONE));
        for (line, factor) in old.into_iter().chain(bias) {
            let factor = S::Wide::narrow(factor);
            is_safe &= checked_pass(y, line.view(room), |_, x| (factor * x, x), |y, term| y + term);
        }
        is_safe
    }

    /// `y = scale_d * activation(y)`, and amax.
    fn conclude<W: Wide>(&mut self, row: u64, y: &mut [W], room: &mut Vec<W>) {
        let activated = |activation, y: W| W::narrow(activate(activation, y.widen().re));
        match self.of.activation {
            None => {}
            Some(Activation::Relu) => vectorised!(y.iter_mut().for_each(|y| *y = activated(Activation::Relu, *y))),
            Some(other) => y.iter_mut().for_each(|y| *y = activated(other, *y)),
        }
        let (own, scale_d) = (self.numbers[0], &self.of.scales[3]);
        let (varying, first) = (scale_d.varying(own, row, self.cols.clone()), scale_d.at(own, row, self.cols.start).re);
        if self.of.amax.is_some() {
            self.amax = vectorised!(y.iter().fold(self.amax, |most, y| most.max(y.size())));
        }
        if varying.is_none() && first == 1.0 {
            return;
        }
        // Y has the compute type's digits, but not its range.
        if self.of.d.ty.compute() == ElementType::F32 {
            let rounded = |y: f64| if NORMAL.contains(&y.abs()) { f64::from(y as f32) } else { y };
            vectorised!(y.iter_mut().for_each(|y| *y = W::narrow(rounded(y.widen().re))));
        }
        match varying.map(|scales| scales.view(room)) {
            Some(scales) => vectorised!(y.iter_mut().zip(scales).for_each(|(y, scale)| *y = *y * scale.widen().re)),
            None => vectorised!(y.iter_mut().for_each(|y| *y = *y * first)),
        }
    }

    /// One element of D, whatever its terms are.
    fn with_care(&mut self, row: u64, col: u64, sum: Complex64) -> Complex64 {
        let Self { of, alpha, beta, numbers: [own, ..], .. } = *self;
        let compute = of.d.ty.compute();
        let times = |x, y| times(x, y, compute.is_complex());
        let scales = of.scales.each_ref().map(|scale| scale.at(own, row, col));
        let [scale_a, scale_b, scale_c, scale_d] = scales.map(|scale| scale.re);
        let sum = (alpha != Complex64::ZERO).then_some(sum);
        let old = self.old(row, col..col + 1).map(|old| old.get(0));
        let bias = of.bias.map(|bias| bias.element(own, row, col).get(0));
        let mut y = sum.map_or(Complex64::ZERO, |sum| times(alpha * scale_a * scale_b, sum));
        old.inspect(|&old| y += times(beta * scale_c, old));
        bias.inspect(|bias| y += bias);
        let are_tame = [alpha, beta].into_iter().all(|factor| factor == Complex64::ZERO || is_tame(factor))
            && scales.into_iter().all(is_tame);
        let is_empty = || [sum, old, bias].into_iter().flatten().all(|term| term == Complex64::ZERO);
        let (y, scaled) = if are_tame && (is_ordinary(y) || is_empty()) {
            y = of.activation.map_or(y, |activation| activate(activation, y.re).into());
            y = Some(compute.round(y)).filter(|_| NORMAL.contains(&y.re.abs())).unwrap_or(y);
            (y, y * scale_d)
        } else {
            let [scale_a, scale_b, scale_c, scale_d] = scales.map(unbound);
            let of_sum = sum.map(|sum| scale_b * (scale_a * unbound(alpha)) * unbound(sum));
            let terms = [of_sum, old.map(|old| scale_c * unbound(beta) * unbound(old)), bias.map(unbound)];
            let y = terms.into_iter().flatten().reduce(|y, term| y + term).unwrap_or(unbound(Complex64::ZERO));
            let y = of.activation.map_or(y, |activation| activate_unbounded(activation, y));
            (y.bound(0), (scale_d * y).bound(0))
        };
        self.amax = self.amax.max(y.re.size());
        scaled
    }

    /// Raises the entry's amax to the place's.
    pub fn end(self) {
        if let Some(all) = &self.of.amax {
            let (_alone, so_far) = (self.of.raising_amax.lock(), all.element(self.numbers[0], 0, 0));
            let larger = from_size(self.amax.max(so_far.get(0).re.size()));
            // SAFETY: it is only used under the lock.
            unsafe { so_far.write(&[larger]) }
        }
    }
}

/// Every activation is linear this far from 1, either way.
fn activate_unbounded(activation: Activation, y: Unbounded) -> Unbounded {
    let beyond = y.re.exponent - y.re.exponent.clamp(-60, 60);
    unbound(activate(activation, y.re.in_units_of(beyond)).into()).shifted(beyond)
}
