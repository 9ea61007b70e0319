//! A checkpoint's tensors on the host, and the checks of their types and shapes.

use std::borrow::Cow;
use std::fmt;

use crate::base::element::ElementType;
use crate::base::error::{Result, error, require, zeroed_vec};

/// One tensor of a checkpoint, borrowed: row-major and little-endian, at any alignment. It is checked when a
/// [`Checkpoint`](crate::Checkpoint) takes it, so that an error can say which tensor is wrong.
#[derive(Clone)]
pub struct Tensor<'a> {
    dtype: String,
    shape: Vec<u64>,
    bytes: &'a [u8],
}

impl<'a> Tensor<'a> {
    /// Takes what safetensors gives. `dtype` is its name for the type, such as `"I32"` or `"F8_E4M3"`, or an
    /// [`ElementType`]. The shape of an `"F4"` tensor counts elements, of which a byte holds two.
    pub fn new(dtype: impl fmt::Display, shape: &[usize], bytes: &'a [u8]) -> Self {
        Self { dtype: dtype.to_string(), shape: shape.iter().map(|&len| len as u64).collect(), bytes }
    }

    /// The tensor, if it has elements, is of one of these types, and has the bytes that its shape says.
    pub(super) fn checked(self, name: &'static str, types: &[ElementType]) -> Result<Part<'a>> {
        let Self { dtype, mut shape, bytes } = self;
        let Some(ty) = dtype.parse::<ElementType>().ok().filter(|ty| types.contains(ty)) else {
            let names = Vec::from_iter(types.iter().map(|ty| ty.name())).join(" or ");
            return Err(error!(InvalidArgument, "{name} is {dtype}, but must be {names}"));
        };
        let given = shape.clone();
        require!(!shape.contains(&0), "{name} is {given:?}, which has no elements");
        if let Some(len) = shape.last_mut().filter(|_| dtype.eq_ignore_ascii_case("f4")) {
            require!(
                len.is_multiple_of(2),
                "{name} is {given:?} of F4, but its rows must be whole bytes of two elements"
            );
            *len /= 2;
        }
        let (found, wanted) = (bytes.len() as u64, shape.iter().fold(ty.size(), |all, &len| all.saturating_mul(len)));
        require!(found == wanted, "{name} has {found} bytes, but {given:?} of {dtype} takes {wanted}");
        Ok(Part { name, ty, shape, bytes: bytes.into() })
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor<{}>({:?})", self.dtype, self.shape)
    }
}

/// A tensor whose bytes fill its shape, so that no product of its sizes overflows or is zero.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub name: &'static str,
    pub ty: ElementType,
    pub shape: Vec<u64>,
    pub bytes: Cow<'a, [u8]>,
}

impl Part<'_> {
    /// A matrix of `N`-byte elements. It is filled tile by tile, since its source is often transposed.
    pub fn from_fn<const N: usize>(
        name: &'static str,
        ty: ElementType,
        [rows, cols]: [u64; 2],
        element: impl Fn(usize, usize) -> [u8; N],
    ) -> Result<Self> {
        const TILE: usize = 32;
        let (mut bytes, width) = (zeroed_vec::<u8>(rows * cols * N as u64)?, cols as usize);
        for (top, strip) in (0..).step_by(TILE).zip(bytes.as_chunks_mut::<N>().0.chunks_mut(TILE * width)) {
            for left in (0..width).step_by(TILE) {
                for (row, line) in (top..).zip(strip.chunks_mut(width)) {
                    (left..width.min(left + TILE)).for_each(|col| line[col] = element(row, col));
                }
            }
        }
        Ok(Self { name, ty, shape: vec![rows, cols], bytes: bytes.into() })
    }

    /// The transpose of a matrix of 2- or 4-byte elements.
    pub fn transposed(&self) -> Result<Self> {
        let ([rows, cols], &Self { name, ty, .. }) = (self.matrix()?, self);
        let at = |row: usize, col: usize| col * cols as usize + row;
        match ty.size() {
            2 => Self::from_fn(name, ty, [cols, rows], |row, col| self.bytes.as_chunks::<2>().0[at(row, col)]),
            _ => Self::from_fn(name, ty, [cols, rows], |row, col| self.bytes.as_chunks::<4>().0[at(row, col)]),
        }
    }

    pub fn len(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn matrix(&self) -> Result<[u64; 2]> {
        require!(self.shape.len() == 2, "{} is {:?}, but must have 2 axes", self.name, self.shape);
        Ok([self.shape[0], self.shape[1]])
    }

    /// Refuses any other shape. `weight` is the one that it follows from.
    pub fn expect(&self, wanted: &[u64], weight: &[u64]) -> Result<()> {
        let Self { name, shape, .. } = self;
        require!(shape == wanted, "{name} is {shape:?}, but a weight of {weight:?} needs {wanted:?}");
        Ok(())
    }
}
