//! What each family tells the tests that watch its loops and its time. It comes from the sizes of the work, and not
//! from the family's own [`Cost`](super::Cost), which those tests check.

use std::ops::Range;

use super::memory::Memory;

/// Reads some of the 32-bit words in a memory.
pub(crate) type ReadWords = fn(&Memory, Range<u64>) -> Vec<u32>;

/// What bounds an op's time.
pub(crate) enum Work {
    Bytes(f64),
    /// Multiply-adds of f32.
    Products(f64),
    /// Dependent steps in each of several workgroups.
    Chains {
        steps: u64,
        chains: u64,
    },
    /// Dependent steps that every grid of the launch takes, however it is cut.
    Chain(u64),
}

pub(crate) trait Audit {
    /// The loops that `trips` accounts for, in each of the family's shaders that has any.
    const LOOPS: &[(&str, usize)] = &[];

    /// The most that one invocation makes in the loops that grow with the problem. The driver also counts the trip
    /// that finds a loop's condition false, and with it one for each loop inside.
    fn trips(&self, _: ReadWords) -> u64 {
        assert!(Self::LOOPS.is_empty(), "a family with loops must count their trips");
        0
    }

    fn work(&self) -> Work;
}

/// The product of some sizes, which may not fit an integer.
pub(crate) fn all<const N: usize>(sizes: [u64; N]) -> f64 {
    sizes.map(|size| size as f64).iter().product()
}
