// out[i] = table[i / repeat] * times + i % cycle. One thread writes one word.

KERNEL run(const Params p) {
    if (p.grid.item() >= p.count) return;
    const u32 i = p.grid.item();
    u32 word = i / u32(p.repeat);
    if (p.has_table) word = p.table[word];
    if (word == NONE && p.has_spare) word = p.spare;
    p.out[i] = word == NONE ? NONE : word * u32(p.times) + i % u32(p.cycle);
}
