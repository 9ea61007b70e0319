// The weight of each entry; src/op/family/weigh.rs defines it. One thread takes one entry.

// `|value|² above / below`, in an order whose steps are entries of A or of M.
DEVICE float weight(const Params &p, u32 entry, Real above, Real below) {
    if (entry == NONE || is_zero(below)) return 0;
    const Num value = from_words(p.values[entry]);
    return least<Real>(real_part(conjugated(value, true) * plain_quotient(value * above, from_real(below))), 1e30f);
}

KERNEL run(const Params p) {
    const u64 entry = p.grid.item();
    if (entry >= p.entries) return;
    if (!p.diagonal.start) return void(p.weights[entry] = bit_cast<u32>(weight(p, entry, 1, 1)));
    const u32 row = row_of(p.offsets, p.rows, entry), column = p.columns[entry];
    const Real own = magnitude(element(p.diagonal, row).bits), other = magnitude(element(p.diagonal, column).bits);
    const float mirrored = weight(p, find(p.offsets, p.columns, column, row), other, own);
    p.weights[entry] = bit_cast<u32>(larger(weight(p, entry, own, other), mirrored));
}
