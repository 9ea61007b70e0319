//! Walking compressed rows.

use std::ops::Range;

use crate::backend::cpu::spread::Spread;
use crate::backend::cpu::threads::share;

/// A guess at the work of a row, in elements of a plain pass.
pub(super) const ROW_EFFORT: u64 = 32;

/// Names the numbers of type `S` in each of these memories, to read and, after the semicolon, to write.
macro_rules! numbers {
    ($op:expr => $($read:ident),* $(; $($write:ident),+)?) => {
        $(
            let $read = $crate::backend::cpu::shared(&$op.$read);
            let $read = $crate::backend::cpu::cast::<S>(&$read);
        )*
        $($(
            let mut $write = $crate::backend::cpu::exclusive(&$op.$write);
            let $write = $crate::backend::cpu::cast_mut::<S>(&mut $write);
        )+)?
    };
}
pub(super) use numbers;

pub(super) fn entries(offsets: &[u32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// A row with more entries than `longest` has none.
pub(super) fn short_row(offsets: &[u32], row: usize, longest: u64) -> Range<usize> {
    Some(entries(offsets, row)).filter(|all| all.len() as u64 <= longest).unwrap_or_default()
}

pub(super) fn find(offsets: &[u32], columns: &[u32], row: usize, column: u32) -> Option<usize> {
    columns[entries(offsets, row)].binary_search(&column).ok().map(|i| offsets[row] as usize + i)
}

/// Gives `work` each row's number and its part of `out`.
pub(super) fn each_row<T: Copy + Send>(offsets: &[u32], out: &mut [T], work: impl Fn(usize, &mut [T]) + Sync) {
    assert!(offsets.is_sorted());
    let out = Spread::new(out);
    share(offsets.len() as u64 - 1, ROW_EFFORT, &|rows| {
        // SAFETY: the offsets never fall, so no two rows overlap.
        rows.for_each(|row| work(row as usize, unsafe { out.part(entries(offsets, row as usize)) }));
    });
}
