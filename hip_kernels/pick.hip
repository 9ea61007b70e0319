// dst[i] = change(values[sources[i]]), unless the verdict holds a fault. One thread writes one element.

struct Params {
    Grid grid;
    Matrix dst, values, sources;
    const u32 *verdict;
    u64 count, change;
};

constexpr u64 NEGATE = 1;

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count || (p.verdict[0] & p.verdict[1] & p.verdict[2] & p.verdict[3]) != NONE) return;
    const u32 source = p.sources.start ? element<u32>(p.sources, i) : i;
    Num value = from_real(source == ONE);
    if (source != NONE && source != ONE) {
        value = conjugated(element(p.values, source % MIRRORED).bits, p.values.conj ^ (source / MIRRORED));
        if (p.change == NEGATE) value = -value;
    }
    element(p.dst, i).bits = value;
}
