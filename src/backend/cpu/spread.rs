//! An output that several threads write at places of their own.

use std::marker::PhantomData;
use std::ops::Range;

pub(super) struct Spread<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for an exclusive borrow, and each access is `unsafe` with its own promise.
unsafe impl<T: Send> Sync for Spread<'_, T> {}

impl<'a, T: Copy> Spread<'a, T> {
    pub fn new(elements: &'a mut [T]) -> Self {
        Self { start: elements.as_mut_ptr(), len: elements.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No other thread may be writing this element.
    #[inline(always)]
    pub unsafe fn get(&self, i: usize) -> T {
        assert!(i < self.len);
        // SAFETY: the assertion, and the caller's promise.
        unsafe { self.start.add(i).read() }
    }

    /// # Safety
    /// No other thread may be using this element.
    #[inline(always)]
    pub unsafe fn set(&self, i: usize, value: T) {
        assert!(i < self.len);
        // SAFETY: the assertion, and the caller's promise.
        unsafe { self.start.add(i).write(value) }
    }

    /// # Safety
    /// Nothing else may use these elements while the result lives.
    pub unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the assertion, and the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}
