//! A Llama-style language model on wavelin's public API, with no kernel of its own.

mod checkpoint;
mod config;
mod model;
mod weights;

pub use checkpoint::Checkpoint;
pub use config::Config;
pub use model::{CHUNK, Model};
pub use weights::{Format, Weights};
