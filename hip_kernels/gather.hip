// out[row] = table[ids[row] - first], for the ids that this piece of the table holds. The piece that starts the table
// also fills the row of an id that no piece holds with NaN. One thread writes four neighbours of a row.

// A table has fewer than 2^31 rows, so a negative id comes out too large.
DEVICE u64 id_of(const Params &p, u32 entry, u32 row) {
    return are_long(p.ids) ? *p.ids.at<u64>(entry, row, 0) : *p.ids.at<u32>(entry, row, 0);
}

KERNEL run(const Params p) {
    if (p.grid.item() >= p.quads) return;
    // A launch has fewer than 2^31 quads, and 64-bit division is slow.
    const u32 index = p.grid.item(), m = p.m, n = p.n, across = div_ceil(n, 4u);
    const u32 entry = index / across / m, row = index / across % m, col = index % across * 4;
    const u64 id = id_of(p, entry, row);
    const Num missing = bit_cast<Num>(~Part(0) >> 1);
    Quad values = {{missing, missing, missing, missing}};
    if (id - p.first < p.piece_rows) {
        values = load_quad<TABLE_TYPE, TABLE_WIDE>(p.table, entry, id - p.first, col, n);
    } else if (p.first != 0 || id < p.table_rows) {
        return;
    }
    store_quad<OUT_TYPE, OUT_WIDE>(p.out, entry, row, col, n, values);
}
