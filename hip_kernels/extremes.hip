// Lowers two words by the magnitude of each element; src/op/family/extremes.rs says how. One thread takes one element.

DEVICE void lower(u32 *found, u32 word) {
    // Few elements change it, and a load is cheaper.
    if (word < atomic_load(found)) atomic_min(found, word);
}

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    const u32 top = bit_cast<Part>(magnitude(read_wide(p.x, 0, i, 0))) >> (8 * sizeof(Part) - 32);
    lower(p.found + p.first, top);
    lower(p.found + p.first + 1, ~top);
}
