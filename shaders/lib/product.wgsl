// What the product kernels share. B arrives transposed, so both inputs have k along their columns.
{% include "lib/common.wgsl" %}
{% include "lib/epilogue.wgsl" %}

struct Params {
    d: Matrix,
    alpha: Factor,
    beta: Factor,
    a: Matrix,
    b: Matrix,
    // Entries of D: one for each part of each entry of the inputs.
    results: u32,
    m: u32,
    n: u32,
    k: u32,
    parts: u32,
    depth: u32,
}

// The stretch of k that one entry of D sums over.
struct Stretch {
    entry: u32,
    first: u32,
    len: u32,
}

fn stretch_of(result: u32) -> Stretch {
    let first = result % p.parts * p.depth;
    return Stretch(result / p.parts, first, min(p.depth, p.k - first));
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
