// Checks the order of compressed rows. One thread looks at one offset and one entry.

KERNEL run(const Params p) {
    const u64 item = p.grid.item();
    bool is_tidy = true;
    if (item <= p.rows) {
        const u32 first = p.offsets[item], end = p.offsets[least(item + 1, p.rows)];
        is_tidy = first <= end && (item > 0 || first == 0) && (item < p.rows || first == p.entries);
        if (end - first > LONG_ROW) atomic_min(p.findings + HAS_LONG_ROW, 0);
    }
    // Only the first entry of a row may fail to be right of the one before it.
    if (item > 0 && item < p.entries && p.columns[item] <= p.columns[item - 1])
        is_tidy &= p.offsets[partition(p.rows, [&](u32 i) INLINED { return p.offsets[i] < item; })] == item;
    if (!is_tidy) atomic_min(p.findings + UNTIDY, 0);
}
