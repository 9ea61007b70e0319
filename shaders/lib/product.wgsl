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
{% if by_inner %}
    let first = group_edge(result, p.k);
    let end = group_edge(result + 1u, p.k);
    // No kernel takes an empty stretch. The epilogue drops the sum of the step that stands in for one.
    return Stretch(0u, 0u, select(0u, first, first < end), select(1u, end - first, first < end));
{% else %}
    var part = 0u;
    // Most products are not split, and a tiny one would notice the division.
    if result >= p.count {
        part = result / p.count;
    }
    let entry = result - part * p.count;
    let first = part * p.depth;
    return Stretch(listed(p.input_table, entry, 1u), listed(p.input_table, entry, 2u), first, min(p.depth, p.k - first));
{% endif %}
}

struct Tile {
    result: u32,
    row: u32,
    col: u32,
}

// Tiles are taken in bands this many high, so that workgroups running together share inputs in cache.
const BAND = 8u;

fn tile_of(index: u32, height: u32, width: u32) -> Tile {
    let down = {{ "p.m / height + p.results" if by_rows else "div_ceil(p.m, height)" }};
    let across = div_ceil(p.n, width);
    let in_entry = index % (down * across);
    let top = in_entry / (BAND * across) * BAND;
    let in_band = in_entry - top * across;
    let band = min(BAND, down - top);
{% if by_rows %}
    // A group's tiles start at the place `start / height + its number`, which leaves room for all of the group before.
    let place = top + in_band % band;
    let entry = group_at(place, height, 1u);
    let start = group_edge(entry, p.m);
    let row = start + (place - entry - start / height) * height;
    let is_used = index < down * across && entry + start / height <= place && row < group_edge(entry + 1u, p.m);
    return Tile(select(p.results, entry, is_used), row, in_band / band * width);
{% else %}
    return Tile(index / (down * across), (top + in_band % band) * height, in_band / band * width);
{% endif %}
}
