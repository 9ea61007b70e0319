//! Seeded inputs: dense operands, sparse patterns, problems on grids, and buffers of a type chosen at run time.

pub(crate) mod held;
pub(super) mod models;
pub(super) mod patterns;
pub(crate) mod problems;
pub(crate) mod quantized;
pub mod sample;

use crate::ElementType;

/// The types of the sparse routines.
pub(super) const FIELDS: [ElementType; 4] = [ElementType::F32, ElementType::F64, ElementType::C32, ElementType::C64];
