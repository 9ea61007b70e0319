//! NumPy's `.npy`: one array.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use half::f16;
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, TypeChar, WriterBuilder};
use num_complex::{Complex32, Complex64};

use super::Found;
use crate::base::element::sealed::Convert;
use crate::base::element::{Element, ElementType, Field};
use crate::base::error::{Result, error};
use crate::io::lines::unreadable;
use crate::io::source::{Order, Source, Visit, promised};
use crate::io::words::excerpt;
use crate::io::{HostMatrix, text};

/// NumPy's own limit. A matrix's header takes 128 bytes.
const MAX_HEADER: u64 = 10_000;

pub(super) fn is_npy(start: &[u8]) -> bool {
    start.starts_with(b"\x93NUMPY")
}

/// `npyz` believes a header's length, recurses into its brackets, and multiplies its sizes unchecked.
fn check_header(start: &[u8]) -> Result<()> {
    let (len, text) = match *start {
        _ if !is_npy(start) => return Err(error!(Parse, "it is not a .npy array")),
        [_, _, _, _, _, _, 1, _, a, b, ref text @ ..] => (u32::from_le_bytes([a, b, 0, 0]), text),
        [_, _, _, _, _, _, _, _, a, b, c, d, ref text @ ..] => (u32::from_le_bytes([a, b, c, d]), text),
        _ => (u32::MAX, start),
    };
    let text = text
        .get(..len as usize)
        .map(String::from_utf8_lossy)
        .ok_or_else(|| error!(Parse, "the .npy header is cut short, or longer than the limit of {MAX_HEADER} bytes"))?;
    if text.matches(['{', '(', '[']).count() > 2 || text.contains('[') {
        return Err(error!(Parse, "the array holds records, not plain numbers"));
    }
    let shape = text.split(['(', ')']).nth(1).unwrap_or_default();
    let mut sizes = shape.split(',').map(str::trim).filter(|size| !size.is_empty());
    let product = sizes.try_fold(1u64, |product, size| product.checked_mul(size.parse::<u64>().ok()?.max(1)));
    product.map(drop).ok_or_else(|| error!(Parse, "the .npy header has the impossible shape ({})", excerpt(shape)))
}

type Input<'a> = BufReader<Box<dyn Read + 'a>>;
type Take<'a> = &'a mut dyn FnMut(Complex64) -> Result<()>;
type Decode = fn(NpyFile<&mut Input>, Take) -> Result<()>;

fn decode<T: Deserialize>(file: NpyFile<&mut Input>, take: Take, widen: impl Fn(T) -> Complex64) -> Result<()> {
    let mut values = file.data::<T>().map_err(|cause| error!(Parse, "{cause}"))?;
    values.try_for_each(|value| take(widen(value.map_err(unreadable)?)))
}

/// The compute type that holds a dtype's values, and how to read them.
fn decoder(dtype: &DType) -> Option<(ElementType, Decode)> {
    use ElementType::{C32, C64, F32, F64};
    let DType::Plain(plain) = dtype else { return None };
    macro_rules! integer {
        ($ty:ty) => {
            (F64, |file, take| decode(file, take, |x: $ty| (x as f64).into()))
        };
    }
    Some(match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => (F64, |file, take| decode(file, take, |x: bool| f64::from(x).into())),
        (TypeChar::Int, 1) => integer!(i8),
        (TypeChar::Int, 2) => integer!(i16),
        (TypeChar::Int, 4) => integer!(i32),
        (TypeChar::Int, 8) => integer!(i64),
        (TypeChar::Uint, 1) => integer!(u8),
        (TypeChar::Uint, 2) => integer!(u16),
        (TypeChar::Uint, 4) => integer!(u32),
        (TypeChar::Uint, 8) => integer!(u64),
        (TypeChar::Float, 2) => (F32, |file, take| decode(file, take, <f16>::widen)),
        (TypeChar::Float, 4) => (F32, |file, take| decode(file, take, <f32>::widen)),
        (TypeChar::Float, 8) => (F64, |file, take| decode(file, take, <f64>::widen)),
        (TypeChar::Complex, 8) => (C32, |file, take| decode(file, take, Complex32::widen)),
        (TypeChar::Complex, 16) => (C64, |file, take| decode(file, take, Complex64::widen)),
        _ => return None,
    })
}

/// An array whose header has been read.
pub(super) struct Array<'a> {
    pub header: NpyHeader,
    input: Input<'a>,
}

impl<'a> Array<'a> {
    pub fn new(input: impl Read + 'a) -> Result<Self> {
        let (start, whole) = text::peek(input, MAX_HEADER).map_err(unreadable)?;
        check_header(&start)?;
        let mut input: Input = BufReader::new(Box::new(whole));
        let header = NpyHeader::from_reader(&mut input).map_err(|cause| {
            error!(Parse, "the .npy header is damaged: {}", cause.to_string().lines().next().unwrap_or_default())
        })?;
        promised(header.len().into())?;
        Ok(Self { header, input })
    }

    /// The text of an array that holds one short string.
    pub fn into_text(self) -> Option<String> {
        let is_short = self.header.len() == 1 && self.header.dtype().num_bytes()? <= 64;
        is_short.then(|| NpyFile::with_header(self.header, self.input).into_vec().ok()?.pop())?
    }

    /// Passes on each value with its index along the first three axes, in the order stored.
    pub fn each(mut self, mut visit: impl FnMut([u64; 3], Complex64) -> Result<()>) -> Result<()> {
        let (shape, mut index) = (self.header.shape().to_vec(), [0; 3]);
        let mut axes: Vec<_> = (0..shape.len().min(index.len())).collect();
        if self.header.order() == npyz::Order::C {
            axes.reverse();
        }
        let (_, decode) = numbers(&self.header)?;
        decode(NpyFile::with_header(self.header, &mut self.input), &mut |value| {
            visit(index, value)?;
            for &axis in &axes {
                index[axis] += 1;
                if index[axis] < shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
            Ok(())
        })?;
        // Reaching the end also has a compressed file's checksum compared.
        if !self.input.fill_buf().map_err(unreadable)?.is_empty() {
            return Err(error!(Parse, "there is more data after the array; save one array to a file"));
        }
        Ok(())
    }
}

pub(super) fn numbers(header: &NpyHeader) -> Result<(ElementType, Decode)> {
    decoder(&header.dtype()).ok_or_else(|| {
        let dtype = header.dtype().descr();
        error!(Parse, "the dtype {dtype} is not read; convert the array with astype to float64 or complex128")
    })
}

/// The dense matrix that an array with this header is. `entries` reads it, with [`dense_entries`].
pub(super) fn dense<'a>(header: &NpyHeader, entries: impl FnOnce(Visit) -> Result<()> + 'a) -> Result<Found<'a>> {
    let ((ty, _), count) = (numbers(header)?, header.len());
    let shape = match *header.shape() {
        [] | [_] => (count, 1),
        [nrows, ncols] => (nrows, ncols),
        ref shape => return Err(error!(Parse, "the array has {} axes, but a matrix has 1 or 2", shape.len())),
    };
    let order = if header.order() == npyz::Order::C && shape.1 > 1 { Order::Rows } else { Order::Columns };
    let source = Source { shape, order, count, ty, entries: Box::new(|_, visit| entries(visit)) };
    Ok(Found { source, is_vector: header.shape().len() == 1 })
}

pub(super) fn dense_entries(array: Array, visit: Visit) -> Result<()> {
    array.each(|[row, col, _], value| visit(row, col, value))
}

pub(super) fn open<'a>(input: impl Read + 'a) -> Result<Found<'a>> {
    let array = Array::new(input)?;
    dense(&array.header.clone(), |visit| dense_entries(array, visit))
}

/// Writes values of the type `ty` in C order, with one axis if `as_vector`. NumPy has no bf16 or FP8, so
/// those are written as f32.
pub fn write_npy<S: Field>(
    matrix: &HostMatrix<S>,
    ty: ElementType,
    as_vector: bool,
    output: &mut dyn Write,
) -> io::Result<()> {
    let (nrows, ncols, values) = (matrix.nrows(), matrix.ncols(), matrix.values());
    let shape = &[nrows, ncols][..if as_vector && ncols == 1 { 1 } else { 2 }];
    let values = &mut (0..values.len() as u64).map(|i| values[(i % ncols * nrows + i / ncols) as usize].widen());
    let write = match ty {
        ElementType::F16 => write::<f16>,
        ElementType::F64 => write::<f64>,
        ElementType::C32 => write::<Complex32>,
        ElementType::C64 => write::<Complex64>,
        _ => write::<f32>,
    };
    write(shape, values, output)
}

fn write<T: Element + AutoSerialize>(
    shape: &[u64],
    values: &mut dyn Iterator<Item = Complex64>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    let mut writer = npyz::WriteOptions::<T>::new().default_dtype().shape(shape).writer(&mut output).begin_nd()?;
    writer.extend(values.map(T::narrow))?;
    writer.finish()?;
    output.flush()
}
