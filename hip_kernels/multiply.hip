// z = x * y, element by element. One thread writes four neighbours of a row.

KERNEL run(const Params p) {
    if (p.grid.item() >= p.quads) return;
    // A launch has fewer than 2^31 quads, and 64-bit division is slow.
    const u32 index = p.grid.item(), m = p.m, n = p.n, across = div_ceil(n, 4u);
    const u32 entry = index / across / m, row = index / across % m, col = index % across * 4;
    const Quad a = load_quad<X_TYPE, X_WIDE>(p.x, entry, row, col, n);
    const Quad b = load_quad<Y_TYPE, Y_WIDE>(p.y, entry, row, col, n);
    Quad values;
    UNROLLED for (int i = 0; i < 4; i++) values.at[i] = a.at[i] * b.at[i];
    store_quad<Z_TYPE, Z_WIDE>(p.z, entry, row, col, n, values);
}
