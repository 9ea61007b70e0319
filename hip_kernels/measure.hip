// Shares of two squared lengths; src/op/family/measure.rs has the formula. Workgroups take the elements in turns.

struct Squares {
    UnboundedReal plain, divided;
};

DEVICE UnboundedReal add_square(UnboundedReal x, UnboundedReal sum) { return product_add(x, x, sum); }
DEVICE UnboundedReal add_square(UnboundedComplex x, UnboundedReal sum) {
    return add_square(x.im, add_square(x.re, sum));
}

DEVICE Squares join(Squares a, Squares b) {
    const UnboundedReal one = {1, 0};
    return {product_add(one, a.plain, b.plain), product_add(one, a.divided, b.divided)};
}

KERNEL run(const Params p) {
    const u32 index = p.grid.group_index(), count = p.count, stride = p.groups * GROUP;
    if (index >= p.groups) return;
    Squares sums = {{0, NOTHING}, {0, NOTHING}};
    ROLLED for (u32 i = index * GROUP + local_index(); i < count; i += stride) {
        const Num given = read_wide(p.x, 0, i, 0), one = from_real(1);
        const Num above = p.above.start ? read_wide(p.above, 0, i, 0) : one,
                  below = p.below.start ? read_wide(p.below, 0, i, 0) : one;
        const Unbounded term = product(unbound(above), unbound(given));
        sums = {add_square(term, sums.plain), add_square(quotient(term, unbound(below)), sums.divided)};
    }
    sums = join_team(sums, GROUP, [](Squares a, Squares b) INLINED { return join(a, b); });
    if (local_index() != 0) return;
    const Real fields[4] = {sums.plain.mantissa, Real(sums.plain.exponent), sums.divided.mantissa,
                            Real(sums.divided.exponent)};
    UNROLLED for (int i = 0; i < 4; i++) p.shares[p.first + 4 * index + i] = bit_cast<Words>(from_real(fields[i]));
}
