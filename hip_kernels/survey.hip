// Finds what each level asks of a factorisation; src/op/family/survey.rs has the words. One thread looks at one entry.

// Most rows are alike, so most need no write.
DEVICE void raise_to(u32 *word, u32 value) {
    if (value > atomic_load(word)) atomic_max(word, value);
}

KERNEL run(const Params p) {
    const u64 entry = p.grid.item();
    if (entry >= p.entries || p.columns[entry] >= p.entry_rows[entry]) return;
    const u32 row = p.entry_rows[entry], k = p.columns[entry];
    const u32 own = p.offsets[row + 1] - entry - 1, other = p.offsets[k + 1] - p.diagonal[k] - 1;
    u32 *const demand = p.demands + 3 * u64(p.levels[row]);
    raise_to(demand, p.diagonal[row] - p.offsets[row]);
    raise_to(demand + 1, least(own, other));
    raise_to(demand + 2, most(own, other));
}
