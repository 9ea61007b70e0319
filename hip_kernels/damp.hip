// out = I - damping F; src/op/family/damp.rs defines F. One thread takes one row.

KERNEL run(const Params p) {
    const u64 row = p.grid.item();
    if (row >= p.rows || p.offsets[row + 1] - p.offsets[row] > p.longest) return;
    const Num factor = -read_factor(p.damping, 0);
    Num dropped = {};
    u32 diagonal = NONE;
    ROLLED for (u32 entry = p.offsets[row], end = p.offsets[row + 1]; entry < end; entry++) {
        const Num term = factor * from_words(p.values[entry]);
        p.out[entry] = to_words(term);
        if (p.columns[entry] == row) diagonal = entry;
        if (p.kept[entry] == NONE) dropped = multiply_add(term, from_words(p.guide[p.columns[entry]]), dropped);
    }
    if (diagonal == NONE) return;
    Num value = from_real(1) + from_words(p.out[diagonal]);
    if (!is_zero(dropped) && !is_zero(from_words(p.guide[row])))
        value = value + plain_quotient(dropped, from_words(p.guide[row]));
    p.out[diagonal] = to_words(value);
}
