// Puts each node of a triangle in its slot; src/op/family/link.rs has the arrays. One thread writes one slot.

// Walks towards the diagonal from the triangle's end of the row. A row that is too long gets no number.
DEVICE Node read_row(const Params &p, u32 row) {
    Node node = {row, NONE, {NONE, NONE, NONE, NONE}, {NONE, NONE, NONE, NONE}};
    const u32 first = p.offsets[row], len = p.offsets[row + 1] - first;
    UNROLLED for (u32 i = 0; i <= 4; i++) {
        if (i >= len) continue;
        const u32 entry = first + (p.upper ? len - 1 - i : i), column = p.columns[entry];
        if (column == row) {
            node.diagonal = entry;
        } else if ((column > row) == (p.upper != 0)) {
            if (i == 4) node.number = NONE;
            if (i < 4) node.sources[i] = entry, node.needs[i] = column;
        }
    }
    return node;
}

DEVICE u32 level_of(const Params &p, u32 slot) {
    u32 level = 0;
    for (u32 len = p.levels; len > 1; len -= len / 2)
        level += p.places[p.slots + level + len / 2] <= slot ? len / 2 : 0;
    return level;
}

KERNEL run(const Params p) {
    const u64 item = p.grid.item();
    if (item >= p.read + p.listed_count) return;
    const Node node = item < p.read ? read_row(p, item) : p.listed[item - p.read];
    if (node.number == NONE) return;
    const u64 slot = p.places[node.number];
    Pack<u32, 4> needed;
    UNROLLED for (int i = 0; i < 4; i++) {
        needed.at[i] = node.needs[i] == NONE ? NONE : p.places[node.needs[i]];
        p.sources[4 * slot + i] = node.sources[i];
    }
    p.needs[slot] = needed;
    p.sources[4 * p.slots + slot] = node.diagonal;
    p.rows[slot] = node.number < p.n ? node.number : NONE;
    p.rows[p.slots + slot] = level_of(p, slot);
}
