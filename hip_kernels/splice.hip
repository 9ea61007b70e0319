// Joins two triangles; src/op/family/splice.rs describes it. One thread writes one row's length, or one entry.

KERNEL run(const Params p) {
    const u64 item = p.grid.item();
    if (item >= p.count) return;
    const u64 row = p.fills ? partition(p.n, [&](u32 i) INLINED { return p.offsets[i + 1] <= item; }) : item;
    const u64 span = 2 * (p.n + 1 + row);
    const u32 len = p.own[span + 1] % MIRRORED + p.own[span + 1] / MIRRORED * p.with_diagonal;
    if (!p.fills) return void(p.offsets[row] = len + p.turned[span + 1] % MIRRORED);
    const u32 place = item - p.offsets[row];
    if (place < len) {
        p.columns[item] = p.own_columns[p.own[span] + place];
        p.sources[item] = p.own[span] + place;
    } else {
        p.columns[item] = p.turned_columns[p.turned[span] + place - len];
        p.sources[item] = p.turned_sources[p.turned[span] + place - len] + MIRRORED;
    }
}
