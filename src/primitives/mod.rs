//! The steps between a model's products, so that a layer never returns to the host.

mod gather;
mod multiply;
mod operands;
mod passes;
mod rows;
