//! Routines on vectors and batches of vectors.

mod dot;
