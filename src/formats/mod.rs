//! Into and out of block formats.

mod checkpoint;
mod dequantize;
mod gguf;
mod int4;
mod quantize;
mod tensor;

pub use checkpoint::Checkpoint;
pub use tensor::Tensor;
