//! Vectors that grow with a matrix. Where `Vec` would abort for want of memory, these give `OutOfMemory`.

use std::collections::TryReserveError;

use crate::base::error::{Error, Result, error};

pub(crate) fn exhausted(_: TryReserveError) -> Error {
    error!(OutOfMemory, "the host cannot allocate the memory for a sparse matrix of this size")
}

pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).map(|()| items).map_err(exhausted)
}

#[inline]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1).map(|()| items.push(item)).map_err(exhausted)
}

pub(crate) fn extend<T>(items: &mut Vec<T>, more: impl ExactSizeIterator<Item = T>) -> Result<()> {
    items.try_reserve(more.len()).map(|()| items.extend(more)).map_err(exhausted)
}

pub(crate) fn collect<T>(more: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    extend(&mut items, more).map(|()| items)
}
