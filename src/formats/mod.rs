//! Into and out of block formats.

mod dequantize;
