//! Cutting a pattern into the tiles of [`Rows`](crate::op::Rows).

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::{Description, constants};
use crate::op::pattern::{LONG_ROW, TILES};

on_words! {
    /// Writes the corners of the tiles behind the offsets.
    struct Cut {
        offsets: Write,
        rows: Size,
        entries: Size,
        tiles: Size,
    }
}

impl OnWords for Cut {
    fn kernel() -> Description {
        kernel("cut").naming(TILES).naming(constants![LONG_ROW])
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.tiles + 1, 32 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Cut {
    fn work(&self) -> Work {
        Work::Bytes(256.0 * (self.tiles + 1) as f64)
    }
}
