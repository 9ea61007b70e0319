// The weight of each entry; src/op/family/weigh.rs defines it. One thread takes one entry.

// `|value|² above / below`, in an order whose steps are entries of A or of M.
DEVICE float weight(Num value, Real above, Real below) {
    if (is_zero(below)) return 0;
    return least<Real>(real_part(conjugated(value, true) * plain_quotient(value * above, from_real(below))), 1e30f);
}

KERNEL run(const Params p) {
    const u64 entry = p.grid.item();
    if (entry >= p.entries) return;
    const Num value = from_words(p.values[entry]);
    if (!p.diagonal.start) return void(p.weights[entry] = bit_cast<u32>(weight(value, 1, 1)));
    const u32 row = row_of(p.offsets, p.rows, entry), column = p.columns[entry];
    const Num own = element(p.diagonal, row).bits, other = element(p.diagonal, column).bits;
    const u32 place = find(p.offsets, p.columns, column, row);
    const Num mirrored = place == NONE ? Num{} : from_words(p.values[place]);
    const Num forth = p.of_skew ? value + -plain_quotient(conjugated(mirrored * other, true), own) : value;
    const float back = p.of_skew ? 0 : weight(mirrored, magnitude(other), magnitude(own));
    p.weights[entry] = bit_cast<u32>(larger(weight(forth, magnitude(own), magnitude(other)), back));
}
