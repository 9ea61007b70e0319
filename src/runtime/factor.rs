//! Checks a scalar, a scale or a bias against the call that it is given to.

use super::queue::Queue;
use crate::base::error::{Result, require};
use crate::base::shape::Axis;
use crate::op::Factor;
use crate::operand::scalar::{Spread, Term};

impl Term {
    /// The term as a factor of each element of a batch of matrices with these sizes.
    pub fn check(&self, queue: &Queue, name: &str, [count, m, n]: [u64; 3]) -> Result<Factor> {
        let (argument, spread) = match self {
            Self::Host(value) => return Ok(Factor::Host(*value)),
            Self::Device(argument, spread) => (argument, *spread),
        };
        queue.check_owner(name, argument.device)?;
        argument.check_one_axis(name)?;
        let shape = argument.operand.shape;
        let (entries, along) = (shape.count(), shape.rows);
        let (wanted, why) = match spread {
            Spread::Whole => (1, "as a scalar"),
            Spread::PerRow => (m, "one for each row"),
            Spread::PerCol => (n, "one for each column"),
        };
        require!(along.len == wanted, "{name} has {} elements but needs {wanted}, {why}", along.len);
        require!(entries == 1 || entries == count, "{name} is a batch of {entries} but needs 1 or {count}");
        let axis = |len, which| Axis { len, stride: if spread == which { along.stride } else { 0 } };
        let shape = shape.spread(count, axis(m, Spread::PerRow), axis(n, Spread::PerCol));
        Ok(Factor::Device(argument.operand.reshaped(shape)))
    }
}
