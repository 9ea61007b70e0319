//! Untyped device memory, and the operands that point into it.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex64;

use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::base::shape::{Axis, Shape};

/// Bytes in the smallest unit that every backend can copy.
pub(crate) const WORD: u64 = 4;

/// Bytes in the widest load. Allocations are padded to it, so that such a load may pass the last element.
pub(crate) const VECTOR: u64 = 16;

/// One backend's allocation, kept alive by every handle and every op that names it.
#[derive(Clone)]
pub(crate) struct Memory {
    allocation: Arc<dyn Any + Send + Sync>,
    bytes: u64,
}

/// Says whether some handle still holds an allocation, and does not keep it alive.
pub(crate) type WeakMemory = std::sync::Weak<dyn Any + Send + Sync>;

impl Memory {
    /// Pads `bytes`, checks them against the device's `limit`, and wraps what `allocate` makes of that size.
    pub fn allocate<A: Any + Send + Sync>(
        bytes: u64,
        limit: u64,
        allocate: impl FnOnce(u64) -> Result<A>,
    ) -> Result<Self> {
        let padded = bytes.max(1).checked_next_multiple_of(VECTOR).filter(|&padded| padded <= limit);
        let bytes = padded.ok_or_else(|| {
            error!(Unsupported, "a buffer of {bytes} bytes exceeds this device's limit of {limit} bytes a buffer")
        })?;
        Ok(Self { allocation: Arc::new(allocate(bytes)?), bytes })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn get<A: Any>(&self) -> &A {
        self.allocation.downcast_ref().expect("routines check that memory belongs to the device")
    }

    pub fn downgrade(&self) -> WeakMemory {
        Arc::downgrade(&self.allocation)
    }

    /// Equal for two handles to one allocation.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.allocation).addr()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} bytes)", self.bytes)
    }
}

/// A batch of matrices that lies inside its memory.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub memory: Memory,
    pub ty: ElementType,
    pub shape: Shape,
    /// Elements are conjugated as they are read. Only ever set for a complex input.
    pub conj: bool,
}

impl Operand {
    pub fn new(memory: Memory, ty: ElementType, shape: Shape) -> Self {
        Self { memory, ty, shape, conj: false }
    }

    /// The first `len` elements of `memory`, as one vector.
    pub fn vector(memory: Memory, ty: ElementType, len: u64) -> Self {
        Self::new(memory, ty, Shape::packed(1, len, 1))
    }

    pub fn entries(&self, entries: Range<u64>) -> Self {
        self.part([entries, 0..self.shape.rows.len, 0..self.shape.cols.len])
    }

    /// As `entries`, but a table numbers the entries of the whole operand, which then stays whole.
    pub fn entries_unless(&self, table: &Option<Operand>, entries: &Range<u64>) -> Self {
        if table.is_some() { self.clone() } else { self.entries(entries.clone()) }
    }

    pub fn block(&self, rows: Range<u64>, cols: Range<u64>) -> Self {
        self.reshaped(self.shape.block(rows, cols))
    }

    /// Some rows, with all their columns.
    pub fn rows(&self, rows: Range<u64>) -> Self {
        self.block(rows, 0..self.shape.cols.len)
    }

    /// Some columns, with all their rows.
    pub fn columns(&self, cols: Range<u64>) -> Self {
        self.block(0..self.shape.rows.len, cols)
    }

    pub fn byte_span(&self) -> Range<u64> {
        let span = self.shape.span();
        span.start * self.ty.size()..span.end * self.ty.size()
    }

    pub fn reshaped(&self, shape: Shape) -> Self {
        Self { shape, ..self.clone() }
    }

    /// Some entries, rows and columns.
    pub fn part(&self, ranges: [Range<u64>; 3]) -> Self {
        self.reshaped(self.shape.part(ranges))
    }

    pub fn transposed(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    /// Whether the operand is made of contiguous lines along `line`, each starting at a multiple of
    /// `elements`. `across` is its other axis.
    pub fn is_aligned(&self, line: Axis, across: Axis, elements: u64) -> bool {
        let starts = [self.shape.start, self.shape.batch.stride.unsigned_abs(), across.stride.unsigned_abs()];
        line.is_contiguous() && starts.iter().all(|start| start.is_multiple_of(elements))
    }

    /// Elements in one [`VECTOR`].
    pub fn lanes(&self) -> u64 {
        VECTOR / self.ty.size()
    }
}

/// A value on the host, or values on the device.
#[derive(Clone, Debug)]
pub(crate) enum Factor {
    Host(Complex64),
    Device(Operand),
}

impl Factor {
    pub const ZERO: Self = Self::Host(Complex64::ZERO);
    pub const ONE: Self = Self::Host(Complex64::ONE);

    pub fn on_host(&self) -> Option<Complex64> {
        if let Self::Host(value) = self { Some(*value) } else { None }
    }

    pub fn on_device(&self) -> Option<&Operand> {
        if let Self::Device(operand) = self { Some(operand) } else { None }
    }
}
