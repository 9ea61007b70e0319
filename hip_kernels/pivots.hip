// Lowers the verdict to the first rows whose diagonal entry is missing or zero, or without sources to the first
// row with a value that is not finite. One thread looks at one entry.

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    if (!p.sources.start) {
        if (is_finite(element(p.values, i).bits)) return;
        const u32 next = partition(p.offsets, [&](u32 row) INLINED { return element<u32>(p.rows, row) <= i; });
        return void(atomic_min(p.verdict + NOT_FINITE, next - 1));
    }
    const u32 source = element<u32>(p.sources, i);
    if (source == ONE || (source != NONE && !is_zero(element(p.values, source).bits))) return;
    atomic_min(p.verdict + (source == NONE ? MISSING : ZERO), p.rows.start ? element<u32>(p.rows, i) : i);
}
