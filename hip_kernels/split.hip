// Writes the table of a triangle; src/op/family/split.rs describes it. One thread writes one row's words.

KERNEL run(const Params p) {
    const u64 row = p.grid.item();
    if (row >= p.n) return;
    const u32 first = p.offsets[row], all = p.offsets[row + 1] - first;
    const u32 lower = partition(all, [&](u32 i) INLINED { return p.columns[first + i] < row; });
    const u32 has_diagonal = lower < all && p.columns[first + lower] == row;
    const u32 len = p.upper ? all - lower - has_diagonal : lower;
    const u64 rank = p.upper ? p.n - 1 - row : row;
    p.table[rank] = (most(len, 2) - 2) / (SEGMENT - 1) + 1;
    p.table[p.n + 1 + rank] = most((len + 1) / 3, 1);
    p.table[2 * (p.n + 1 + row)] = first + (p.upper ? all - len : 0);
    p.table[2 * (p.n + 1 + row) + 1] = len + has_diagonal * MIRRORED;
    p.diagonal[row] = has_diagonal ? first + lower : NONE;
    if (!has_diagonal && row < atomic_load(p.missing)) atomic_min(p.missing, row);
}
