// Keeps the strong entries of each row; src/op/family/select.rs says which. One thread takes one row.

DEVICE u32 mixed(u32 x, u32 by) { return (x ^ x >> 15) * by & NONE >> 1; }

DEVICE float strength(const Params &p, u32 entry) {
    return square_root(bit_cast<float>(p.weights[entry]) / float(u32(p.block)));
}

KERNEL run(const Params p) {
    const u64 row = p.grid.item();
    if (row >= p.rows) return;
    const u32 first = p.offsets[row], end = p.offsets[row + 1] - first > p.longest ? first : p.offsets[row + 1];
    float sum = 0, greatest = 0;
    ROLLED for (u32 entry = first; entry < end; entry++) {
        const float own = p.columns[entry] == row ? 0 : strength(p, entry);
        sum += own, greatest = larger(greatest, own);
    }
    float threshold = bit_cast<float>(u32(p.threshold));
    if (sum > bit_cast<float>(u32(COUPLED))) threshold = least(threshold, 0.5f * greatest);
    ROLLED for (u32 entry = first; entry < end; entry++) {
        if (p.columns[entry] == row || strength(p, entry) >= threshold) p.kept[entry] = p.columns[entry];
    }
    p.keys[row] = greatest >= threshold ? mixed(mixed(mixed(row, 0x9e3779b1u), 0x85ebca77u), 0xc2b2ae3du) + 1 : 0;
}
