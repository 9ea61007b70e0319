//! Random products and dots.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use super::{Measured, Measurement, copies, flops_each, meanwhile, time};
use crate::conformance::Verdict;
use crate::conformance::oracle::{Product, Sums, judge_dots};
use crate::conformance::sample::{Grid, Sample, Values};
use crate::element::sealed::Convert;
use crate::error::{error, require};
use crate::{Buffer, Device, Element, ElementType, Gemm, Result};

/// A product as BLAS and benchmark logs give it: op(A) is m by k, and op(B) is k by n.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GemmShape {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub trans_a: bool,
    pub trans_b: bool,
    pub batch: u64,
    pub col_major: bool,
}

/// Refuses what cannot fit before gigabytes of input are drawn for it.
fn check_size(device: &Device, name: &str, sizes: [u64; 3], ty: ElementType) -> Result<()> {
    require!(!sizes.contains(&0), "{name} is empty, so there is nothing to measure");
    let bytes = sizes.iter().fold(u128::from(ty.size()), |bytes, &size| bytes.saturating_mul(size.into()));
    let limit = device.info().max_buffer_bytes;
    if bytes > limit.into() {
        return Err(error!(
            Unsupported,
            "{name} needs {bytes} bytes, but this device's limit is {limit} bytes a buffer"
        ));
    }
    crate::error::zeroed_vec::<u8>(bytes as u64).map(drop)
}

impl GemmShape {
    /// One row-major product with nothing transposed.
    pub fn new(m: u64, n: u64, k: u64) -> Self {
        Self { m, n, k, trans_a: false, trans_b: false, batch: 1, col_major: false }
    }

    fn grid(&self, rows: u64, cols: u64, transposed: bool) -> Grid {
        if transposed == self.col_major {
            Grid::packed(self.batch, rows, cols)
        } else {
            Grid::packed(self.batch, cols, rows).t()
        }
    }
}

impl fmt::Display for GemmShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = [self.trans_a, self.trans_b].map(|transposed| if transposed { 'T' } else { 'N' });
        write!(f, "{}x{}x{} {a}{b} {}", self.m, self.n, self.k, if self.col_major { "col" } else { "row" })?;
        if self.batch == 1 { Ok(()) } else { write!(f, " x{}", self.batch) }
    }
}

/// Reads a CSV file with the columns `m`, `n` and `k`, and optionally `trans_a` and `trans_b` (N or T),
/// `batch`, and `order` (row or col). Other columns are ignored.
pub fn read_shapes(path: &Path) -> Result<Vec<GemmShape>> {
    let read = || {
        let mut reader =
            csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(std::fs::File::open(path)?);
        let text = |record: csv::Result<csv::ByteRecord>| -> Result<(u64, Vec<String>)> {
            let record = record.map_err(|cause| error!(Parse, "{cause}"))?;
            let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_ascii_lowercase()).collect();
            Ok((record.position().map_or(1, csv::Position::line), cells))
        };
        let (_, header) = text(reader.byte_headers().cloned())?;
        let column = |name: &str| header.iter().position(|title| title == name);
        if let Some(name) = ["m", "n", "k"].into_iter().find(|name| column(name).is_none()) {
            return Err(error!(
                Parse,
                "line 1: no column is called `{name}`; expected a comma-separated header such as m,n,k,trans_a,trans_b,batch,order"
            ));
        }
        let mut shapes = Vec::new();
        for record in reader.byte_records() {
            let (line, cells) = text(record)?;
            if cells.iter().all(String::is_empty) {
                continue;
            }
            let cell = |name: &str, default| column(name).map_or(default, |i| cells.get(i).map_or("", String::as_str));
            let bad =
                |name: &str, wanted: &str| error!(Parse, "line {line}: {name} is `{}`, not {wanted}", cell(name, ""));
            let size = |name| {
                cell(name, "1")
                    .parse()
                    .ok()
                    .filter(|&size| size > 0)
                    .ok_or_else(|| bad(name, "a positive whole number"))
            };
            let choice = |name, [no, yes]: [&'static str; 2]| match cell(name, no) {
                word if word == no || word == yes => Ok(word == yes),
                _ => Err(bad(name, &format!("`{no}` or `{yes}`"))),
            };
            shapes.push(GemmShape {
                m: size("m")?,
                n: size("n")?,
                k: size("k")?,
                trans_a: choice("trans_a", ["n", "t"])?,
                trans_b: choice("trans_b", ["n", "t"])?,
                batch: size("batch")?,
                col_major: choice("order", ["row", "col"])?,
            });
        }
        if shapes.is_empty() { Err(error!(Parse, "the file lists no shapes")) } else { Ok(shapes) }
    };
    read().map_err(|e: crate::Error| e.within(path.display()))
}

type Operands<T, O> = (Buffer<T>, Buffer<T>, Buffer<O>);

type Extend<S> = for<'a> fn(Gemm<'a, S>, &'a Buffer<S>) -> Gemm<'a, S>;

/// The inputs of one product, whose output is `O`.
#[allow(missing_docs)]
pub struct GemmInput<T, O = T> {
    pub shape: GemmShape,
    pub a: Sample<T>,
    pub b: Sample<T>,
    pub d: Grid,
    output: PhantomData<O>,
}

impl<T: Element, O: Element<Compute = T::Compute>> GemmInput<T, O> {
    /// Draws the inputs, unless they are too large for `device`.
    pub fn new(shape: GemmShape, device: &Device) -> Result<Self> {
        let GemmShape { m, n, k, batch, .. } = shape;
        for (name, sizes, ty) in
            [("a", [batch, m, k], T::TYPE), ("b", [batch, k, n], T::TYPE), ("d", [batch, m, n], O::TYPE)]
        {
            check_size(device, name, sizes, ty)?;
        }
        let draw = |grid, seed| Sample::new(grid, Values::Random, &mut Rng::with_seed(seed));
        let (a, b) =
            meanwhile(|| draw(shape.grid(m, k, shape.trans_a), 1), || draw(shape.grid(k, n, shape.trans_b), 4));
        Ok(Self { shape, a, b, d: shape.grid(m, n, false), output: PhantomData })
    }

    /// Bytes of A, B and D.
    pub fn bytes(&self) -> f64 {
        ((self.a.grid.len + self.b.grid.len) * T::TYPE.size() + self.d.len * O::TYPE.size()) as f64
    }

    /// Judges anyone's result.
    pub fn judge(&self, data: Vec<O>, on_matrix_cores: bool) -> Verdict<f64> {
        Product::plain(&self.a, &self.b, Sums::of(T::TYPE, on_matrix_cores)).judge(&Sample { grid: self.d, data })
    }

    /// Judges the result of FP8 instructions, which keep fewer bits than f32 in their sums.
    pub fn judge_roughly(&self, data: Vec<O>) -> Verdict<f64> {
        Product::plain(&self.a, &self.b, Sums::Coarse).judge(&Sample { grid: self.d, data })
    }

    /// Checks and times the product on `device`.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        self.measure_with(device, duration, |gemm, _| gemm)
    }

    /// As `measure`, where `extend` may add terms that change nothing, given a 1 on the device.
    pub fn measure_with(&self, device: &Device, duration: Duration, extend: Extend<T::Compute>) -> Measured {
        let q = device.queue();
        let one = q.full(1, T::Compute::narrow(1.0))?;
        let mut sets = self.upload(device)?;
        let (a, b, d) = &mut sets[0];
        let gemm = extend(self.gemm(a, b)?, &one);
        let algorithm = gemm.algorithms(device, d.view_mut(self.d.matrices())?)?.remove(0);
        gemm.run(q, d.view_mut(self.d.matrices())?)?;
        let (result, count) = (q.read(&*d).wait()?, sets.len());
        let call = |i: usize| {
            let (a, b, d) = &mut sets[i % count];
            extend(self.gemm(a, b)?, &one).run(q, d.view_mut(self.d.matrices())?)
        };
        let judge = || self.judge(result, algorithm.uses_matrix_cores());
        let (verdict, seconds) = meanwhile(judge, || time(duration, call, || q.finish().wait()));
        let (seconds, flops) = (seconds?, flops_each(T::TYPE) * self.d.len as f64 * self.shape.k as f64);
        Ok(verdict.map(|error| Measurement {
            seconds,
            flops,
            bytes: self.bytes(),
            error,
            algorithm: Some(algorithm.name()),
        }))
    }

    /// Enough copies of A, B and a poisoned D to keep them out of the cache.
    pub fn upload(&self, device: &Device) -> Result<Vec<Operands<T, O>>> {
        let q = device.queue();
        copies(device, self.bytes(), || {
            Ok((q.upload(&self.a.data)?, q.upload(&self.b.data)?, q.full(self.d.len, O::narrow(f64::NAN))?))
        })
    }

    /// The plain product of a copy of the inputs.
    pub fn gemm<'a>(&self, a: &'a Buffer<T>, b: &'a Buffer<T>) -> Result<Gemm<'a, T::Compute>> {
        Ok(Gemm::new(a.view(self.a.grid.matrices())?, b.view(self.b.grid.matrices())?))
    }
}

/// A packed batch of pairs of vectors.
#[allow(missing_docs)]
pub struct DotInput<T> {
    pub x: Sample<T>,
    pub y: Sample<T>,
}

impl<T: Element> DotInput<T> {
    /// Draws `batch` pairs of length `n`, unless they are too large for `device`.
    pub fn new(n: u64, batch: u64, device: &Device) -> Result<Self> {
        check_size(device, "x", [batch, n, 1], T::TYPE)?;
        let rng = &mut Rng::with_seed(2);
        let [x, y] = [(); 2].map(|()| Sample::new(Grid::packed(batch, n, 1), Values::Random, rng));
        Ok(Self { x, y })
    }

    /// Bytes of x and y.
    pub fn bytes(&self) -> f64 {
        (2 * self.x.grid.len * T::TYPE.size()) as f64
    }

    /// Judges anyone's results.
    pub fn judge(&self, results: &[T::Compute]) -> Verdict<f64> {
        judge_dots(&self.x, false, &self.y, results, Sums::Rounded)
    }

    /// Checks and times the dots on `device`, with the results left there.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        let (q, layout) = (device.queue(), self.x.grid.vectors());
        let sets = copies(device, self.bytes(), || Ok((q.upload(&self.x.data)?, q.upload(&self.y.data)?)))?;
        let mut out = q.full(self.x.grid.sizes[0], T::Compute::narrow(f64::NAN))?;
        let call = |i: usize, out: &mut Buffer<T::Compute>| {
            q.dot(sets[i % sets.len()].0.view(layout)?, sets[i % sets.len()].1.view(layout)?, out)
        };
        call(0, &mut out)?;
        let error = match self.judge(&q.read(&out).wait()?) {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let seconds = time(duration, |i| call(i, &mut out), || q.finish().wait())?;
        Ok(Ok(Measurement {
            seconds,
            flops: flops_each(T::TYPE) * self.x.grid.len as f64,
            bytes: self.bytes(),
            error,
            algorithm: None,
        }))
    }
}
