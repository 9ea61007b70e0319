//! Fitting arguments to each other, and to a launch.

use crate::base::error::{Result, require};
use crate::base::shape::{Axis, Shape};
use crate::op::Operand;
use crate::runtime::queue::Queue;

/// The most bytes that an operand of one launch may span. Within 2 GiB, a kernel counts its items in 32 bits.
pub(super) fn span_limit(queue: &Queue) -> u64 {
    queue.info().max_view_bytes.min(1 << 31)
}

pub(super) fn check_same_size((name, a): (&str, &Operand), (other, b): (&str, &Operand)) -> Result<()> {
    let (a, b) = (a.shape, b.shape);
    require!(
        a.sizes() == b.sizes(),
        "{name} is {} of {a} but {other} is {} of {b}; they must match (a stride of 0 repeats an input)",
        a.count(),
        b.count()
    );
    Ok(())
}

/// Refuses an input that is neither one entry, which serves them all, nor a batch like the other.
pub(super) fn check_one_or_each((name, a): (&str, &Operand), (other, b): (&str, &Operand)) -> Result<()> {
    let (found, count) = (a.shape.count(), b.shape.count());
    require!(
        found == 1 || found == count,
        "{name} is a batch of {found} but {other} is a batch of {count}; it must have as many entries, or one"
    );
    Ok(())
}

/// Ids as a vector for each entry of `matrices`. One long vector is divided among the entries.
pub(super) fn one_for_each_row(ids: Operand, (name, matrices): (&str, &Operand)) -> Result<Operand> {
    let ([count, m, _], [vectors, len, _]) = (matrices.shape.sizes(), ids.shape.sizes());
    if [vectors, len] == [count, m] {
        return Ok(ids);
    }
    require!(
        vectors == 1 && count.checked_mul(m) == Some(len),
        "ids is {vectors} of {len} elements but {name} is {count} of {m} rows; each row needs one id, in one vector \
         or in a vector for each entry"
    );
    let stride = ids.shape.rows.stride;
    let shape = Shape { rows: Axis { len: m, stride }, ..ids.shape }.repeated(count, stride * m as i64);
    Ok(ids.reshaped(shape.entries(0..count)))
}
