//! Making buffers, and moving elements between the host and the device.

use std::ops::Range;

use bytemuck::Pod;
use num_complex::Complex64;

use super::listing;
use super::pending::Pending;
use super::queue::Queue;
use crate::base::element::sealed::Convert;
use crate::base::element::{ElementType, Storable, with_element};
use crate::base::error::{Result, error, require, zeroed_vec};
use crate::base::layout::Layout;
use crate::base::shape::Shape;
use crate::op::blocks::{block_size, blocks};
use crate::op::{BitCopy, Memory, Op, Operand, Power, WORD};
use crate::operand::argument::Argument;
use crate::operand::buffer::Buffer;
use crate::operand::dynamic::DynBuffer;
use crate::operand::view::{View, ViewMut};

impl Queue {
    /// A buffer of `len` zeros.
    ///
    /// # Errors
    /// `Unsupported` past the device's largest buffer, or `OutOfMemory`.
    pub fn zeros<T: Storable>(&self, len: u64) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        if self.tape().is_some() {
            self.submit(&Vec::from_iter(Op::fill(&buffer.memory, buffer.memory.bytes(), Default::default())))?;
        }
        Ok(buffer)
    }

    /// As `zeros`, but no replay clears it.
    fn allocate<T: Storable>(&self, len: u64) -> Result<Buffer<T>> {
        let size = size_of::<T>() as u64;
        let bytes = len
            .checked_mul(size)
            .ok_or_else(|| error!(InvalidArgument, "a buffer of {len} {size}-byte elements overflows 64-bit sizes"))?;
        Ok(Buffer::new(self.backend().allocate(bytes)?, self.id, len))
    }

    /// A buffer of `len` copies of `value`.
    ///
    /// # Errors
    /// As [`zeros`](Self::zeros).
    pub fn full<T: Storable>(&self, len: u64, value: T) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        let value = bytemuck::bytes_of(&value);
        let pattern = std::array::from_fn(|i| value[i % value.len()]);
        let ops = Vec::from_iter(Op::fill(&buffer.memory, buffer.memory.bytes(), pattern));
        if self.tape().is_some() {
            self.live().submit(&ops)?;
        }
        self.submit(&ops)?;
        Ok(buffer)
    }

    /// A buffer holding a copy of `values`.
    ///
    /// # Errors
    /// As [`zeros`](Self::zeros).
    pub fn upload<T: Storable>(&self, values: &[T]) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.upload_for_caller(values)?, self.id, values.len() as u64))
    }

    /// The caller may overwrite it, so a recording keeps a second copy, from which each replay restores it.
    fn upload_for_caller<T: Pod>(&self, values: &[T]) -> Result<Memory> {
        let memory = self.upload_raw(values)?;
        if self.tape().is_some() {
            let words = |memory: &Memory| Operand::vector(memory.clone(), ElementType::U32, memory.bytes() / WORD);
            self.copy_bits(&words(&self.upload_raw(values)?), &words(&memory))?;
        }
        Ok(memory)
    }

    /// Overwrites a buffer or a view, after all earlier calls. `values` go entry by entry and row by row.
    ///
    /// # Errors
    /// `InvalidArgument` if the numbers of elements differ or `dst` is on another device.
    pub fn write<'a, T: Storable, L: Layout>(&self, dst: impl Into<ViewMut<'a, T, L>>, values: &[T]) -> Result<()> {
        self.check_live("write")?;
        let whole = dst.into().erase();
        self.check_owner("write: dst", whole.device)?;
        let dst = &whole.operand;
        let len = dst.shape.elements();
        require!(len == values.len() as u64, "write: dst has {len} elements but {} values were given", values.len());
        let bytes = dst.byte_span();
        if len == 0 {
            Ok(())
        } else if dst.shape.is_packed() && bytes.start.is_multiple_of(WORD) && bytes.end.is_multiple_of(WORD) {
            self.backend().write(&dst.memory, bytes.start, bytemuck::cast_slice(values))
        } else {
            self.copy_entries(&Argument::new(self.id, packed_like(dst, self.upload_raw(values)?)), &whole)
        }
    }

    /// The elements of a buffer or a view as they are after all earlier calls, entry by entry and row by row.
    ///
    /// # Errors
    /// `InvalidArgument` if `src` is on another device; `OutOfMemory`; `DeviceLost`.
    pub fn read<'a, T: Storable, L: Layout>(&self, src: impl Into<View<'a, T, L>>) -> Pending<'static, Vec<T>> {
        Pending::start(|| {
            self.check_live("read")?;
            let whole = src.into().erase();
            self.check_owner("read: src", whole.device)?;
            let (src, mut packed) = (&whole.operand, whole.operand.clone());
            if !src.shape.is_empty() && !src.shape.is_packed() {
                packed = packed_like(src, self.zeros::<T>(src.shape.elements())?.memory);
                self.copy_entries(&whole, &Argument::new(self.id, packed.clone()))?;
            }
            // The copy has conjugated already.
            let conj = packed.conj;
            Ok(self.read_raw(&[], &packed.memory, packed.byte_span()).and_then(move |mut values: Vec<T>| {
                values.iter_mut().take_while(|_| conj).for_each(|value| *value = value.conjugate());
                Ok(values)
            }))
        })
    }

    /// As `copy_bits`, where either may have two batch axes.
    pub(crate) fn copy_entries(&self, src: &Argument, dst: &Argument) -> Result<()> {
        let runs = listing::runs(&[src, dst])?;
        self.submit(&Vec::from_iter(runs.iter().flat_map(|run| self.copy_ops(&run.operands[0], &run.operands[1]))))
    }

    pub(crate) fn copy_bits(&self, src: &Operand, dst: &Operand) -> Result<()> {
        self.submit(&self.copy_ops(src, dst))
    }

    pub(crate) fn copy_ops(&self, src: &Operand, dst: &Operand) -> Vec<Op> {
        self.move_ops(src, dst, &Power::default())
    }

    /// As `copy_ops`, where the two may differ in precision. Only then does the power apply.
    pub(crate) fn move_ops(&self, src: &Operand, dst: &Operand, power: &Power) -> Vec<Op> {
        let sizes = dst.shape.sizes();
        let block = block_size(sizes, self.info().max_view_bytes, |_| [src.byte_strides(), dst.byte_strides()]);
        let op = |part: [_; 3]| {
            Op::BitCopy(BitCopy { src: src.part(part.clone()), dst: dst.part(part), power: power.clone() })
        };
        blocks(sizes, block).map(op).collect()
    }

    /// A dense vector of a type chosen at run time, for the known-answer tests.
    pub(crate) fn upload_as(&self, ty: ElementType, values: &[Complex64]) -> Result<Operand> {
        self.upload_repeating(ty, values.iter().copied(), values.len())
    }

    /// As `upload_as`, with `values` converted once and repeated to this length.
    pub(crate) fn upload_repeating(
        &self,
        ty: ElementType,
        values: impl Iterator<Item = Complex64>,
        len: usize,
    ) -> Result<Operand> {
        let memory = with_element!(ty, T => {
            let once = Vec::from_iter(values.map(T::narrow));
            self.upload_raw(&once.repeat(len.div_ceil(once.len().max(1)))[..len])
        })?;
        Ok(Operand::vector(memory, ty, len as u64))
    }

    /// Everything from an operand's first position to its last, for the known-answer tests.
    pub(crate) fn read_span(&self, operand: &Operand) -> Pending<'static, Vec<Complex64>> {
        with_element!(operand.ty, T => {
            let values = self.read_raw::<T>(&[], &operand.memory, operand.byte_span());
            values.and_then(|values| Ok(values.into_iter().map(T::widen).collect()))
        })
    }

    /// It goes to the device now, and no replay repeats it. A call that may be recorded must only read the result.
    pub(crate) fn upload_raw<T: Pod>(&self, values: &[T]) -> Result<Memory> {
        let memory = self.backend().allocate(size_of_val(values) as u64)?;
        self.backend().write(&memory, 0, bytemuck::cast_slice(values))?;
        Ok(memory)
    }

    /// As `upload_raw`, as a dense vector of 32-bit words.
    pub(crate) fn upload_words(&self, words: &[u32]) -> Result<Operand> {
        Ok(Operand::vector(self.upload_raw(words)?, ElementType::U32, words.len() as u64))
    }

    /// Enqueues `first` and then a read, or neither.
    pub(crate) fn read_raw<T: Pod + Send>(
        &self,
        first: &[Op],
        memory: &Memory,
        bytes: Range<u64>,
    ) -> Pending<'static, Vec<T>> {
        Pending::start(|| {
            self.check_live("a call that waits for the device")?;
            let mut values = zeroed_vec((bytes.end - bytes.start) / size_of::<T>() as u64)?;
            let download = if first.is_empty() {
                self.backend().read(None, memory, bytes)
            } else {
                let call = self.prepare(first)?;
                self.backend().read(Some(&|| self.send(&call)), memory, bytes)
            }?;
            Ok(self.after(download.fence, move || {
                (download.copy_to)(bytemuck::cast_slice_mut(&mut values))?;
                Ok(values)
            }))
        })
    }
}

impl DynBuffer {
    /// A buffer of the elements in `bytes`, which are little-endian and need no alignment.
    ///
    /// # Errors
    /// `InvalidArgument` if the bytes are not a whole number of elements. Otherwise as [`Queue::zeros`].
    pub fn upload(queue: &Queue, ty: ElementType, bytes: &[u8]) -> Result<Self> {
        let (len, size) = (bytes.len() as u64, ty.size());
        require!(len.is_multiple_of(size), "upload: {len} bytes are not a whole number of {size}-byte {ty} elements");
        let memory = queue.upload_for_caller(bytes)?;
        Ok(with_element!(ty, T in Storable => Buffer::<T>::new(memory, queue.id, len / size).into()))
    }

    /// The bytes of its elements as they are after all earlier calls, as [`upload`](Self::upload) takes them.
    ///
    /// # Errors
    /// As [`Queue::read`].
    pub fn read(&self, queue: &Queue) -> Pending<'static, Vec<u8>> {
        Pending::start(|| {
            queue.check_live("read")?;
            let whole = queue.own("read: the buffer", self.whole.clone())?;
            Ok(queue.read_raw(&[], &whole.memory, whole.byte_span()))
        })
    }
}

fn packed_like(other: &Operand, memory: Memory) -> Operand {
    let [count, rows, cols] = other.shape.sizes();
    Operand::new(memory, other.ty, Shape::packed(count, rows, cols))
}
