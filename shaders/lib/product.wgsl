// What the product kernels share. B arrives transposed, so both inputs have k along their columns.
{% include "lib/epilogue.wgsl" %}

// D has `p.results` entries: one for each part of each of the inputs' `p.count` entries.
// These are the entries of A and B, and the stretch of k, that one entry of D sums over.
struct Stretch {
    a: u32,
    b: u32,
    first: u32,
    len: u32,
}

fn stretch_of(result: u32) -> Stretch {
    var part = 0u;
    // Most products are not split, and a tiny one would notice the division.
    if result >= p.count {
        part = result / p.count;
    }
    let entry = result - part * p.count;
    let first = part * p.depth;
    return Stretch(listed(p.input_table, entry, 1u), listed(p.input_table, entry, 2u), first, min(p.depth, p.k - first));
}

struct Tile {
    result: u32,
    row: u32,
    col: u32,
}

// Tiles are taken in bands this many high, so that workgroups running together share inputs in cache.
const BAND = 8u;

fn tile_of(index: u32, height: u32, width: u32) -> Tile {
    let down = div_ceil(p.m, height);
    let across = div_ceil(p.n, width);
    let in_entry = index % (down * across);
    let top = in_entry / (BAND * across) * BAND;
    let in_band = in_entry - top * across;
    let band = min(BAND, down - top);
    return Tile(index / (down * across), (top + in_band % band) * height, in_band / band * width);
}
