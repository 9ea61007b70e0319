// dst[i] = change(values[sources[i]]), unless the verdict holds a fault. One thread writes one element.

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    const u32 *const verdict = p.verdict->at;
    if (i >= p.count || (verdict[0] & verdict[1] & verdict[2] & verdict[3]) != NONE) return;
    const u32 source = p.sources.start ? element<u32>(p.sources, i) : i;
    Num value = from_real(source == ONE);
    if (source != NONE && source != ONE) {
        value = conjugated(element(p.values, source % MIRRORED).bits, p.values.conj ^ (source / MIRRORED));
        if (p.change == NEGATE) value = -value;
    }
    element(p.dst, i).bits = value;
}
