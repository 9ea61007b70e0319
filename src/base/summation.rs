//! How many bits a product's partial sums must keep.

/// How many bits the partial sums of an FP8 product must keep. Other types always keep them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Summation {
    /// Those of `f32`, less what matrix cores truncate in its last place.
    #[default]
    Full,
    /// About 14 bits within each run of 128 terms. The runs are then added in `f32`. This allows the FP8 instruction
    /// of NVIDIA's Hopper GPUs, which cuBLASLt also uses. It changes nothing on other devices.
    Short,
}
