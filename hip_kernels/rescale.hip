// out[i,j] = values[i,j] * above[j] / below[i], plus a shift on the diagonal. One thread writes one entry.

KERNEL run(const Params p) {
    const u64 entry = p.grid.item();
    if (entry >= p.entries) return;
    const u32 row = row_of(p.offsets, p.rows, entry), column = p.columns[entry];
    Num value = conjugated(from_words(p.values[p.has_sources ? p.sources[entry] : entry]), p.has_sources);
    if (p.above.start) value = value * element(p.above, column).bits;
    if (p.below.start && !is_zero(element(p.below, row).bits)) value = divide(value, element(p.below, row).bits);
    if (column == row) value = value + read_factor(p.shift, 0);
    p.out[entry] = to_words(value);
}
