//! The ops of multigrid's set-up, on the host. They compute in f64, and round what they store.

mod dense;
mod entries;
mod graph;
mod product;
mod rows;
