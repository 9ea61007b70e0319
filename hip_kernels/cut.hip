// Finds where the tiles start; src/op/pattern.rs describes them. One thread writes one corner.

KERNEL run(const Params p) {
    const u64 tile = p.grid.item();
    if (tile > p.tiles) return;
    u32 row = p.rows, entry = p.entries;
    if (tile < p.tiles) {
        const u32 steps = tile * TILE_STRIDE;
        row = partition(p.rows, [&](u32 i) INLINED { return i + p.offsets[i + 1] < steps; });
        entry = p.offsets[row];
        if (p.offsets[row + 1] - entry > LONG_ROW && steps - row > entry) entry = steps - row, row += INSIDE;
    }
    p.offsets[p.rows + 1 + 2 * tile] = row;
    p.offsets[p.rows + 2 + 2 * tile] = entry;
}
