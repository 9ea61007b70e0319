// y = 2^exponent (b - A x) / below, summed in twice the precision and with no bound on exponents. Without x, y is
// the largest magnitude in each row of A. Teams take rows as in spmm.hip.

// `(high + low) * 2^exponent`, where `low` gathers what rounding took from `high`.
struct Twofold {
    Real high, low;
    int exponent;
};

DEVICE Twofold twofold_sum(Twofold a, Twofold b) {
    const int exponent = most(a.exponent, b.exponent);
    const Real of_a = aligner(a.exponent, exponent), of_b = aligner(b.exponent, exponent);
    const Real left = a.high * of_a, right = b.high * of_b, high = left + right, taken = high - left;
    return {high, (left - (high - taken)) + (right - taken) + (a.low * of_a + b.low * of_b), exponent};
}

DEVICE Twofold twofold_product(UnboundedReal a, UnboundedReal b) {
    const Real high = a.mantissa * b.mantissa;
    return {high, multiply_add(a.mantissa, b.mantissa, -high), a.exponent + b.exponent};
}

// b comes last, so that terms which cancel each other cannot swallow it.
DEVICE UnboundedReal difference(UnboundedReal b, Twofold total) {
    const Twofold sum = twofold_sum({-total.high, 0, total.exponent}, {-total.low, 0, total.exponent});
    const UnboundedReal head = normalised(sum.high, sum.exponent);
    const Real tail =
        field_of(head.mantissa) == BIAS ? bound(shifted(unbound(sum.low), sum.exponent - head.exponent)) : 0;
    const Twofold rest = twofold_sum({b.mantissa, 0, b.exponent}, {head.mantissa, tail, head.exponent});
    return shifted(unbound(rest.high + rest.low), rest.exponent);
}

DEVICE Complex<Twofold> twofold_sum(Complex<Twofold> a, Complex<Twofold> b) {
    return {twofold_sum(a.re, b.re), twofold_sum(a.im, b.im)};
}

DEVICE Complex<Twofold> twofold_product(UnboundedComplex a, UnboundedComplex b) {
    return {twofold_sum(twofold_product(a.re, b.re), twofold_product(-a.im, b.im)),
            twofold_sum(twofold_product(a.re, b.im), twofold_product(a.im, b.re))};
}

DEVICE UnboundedComplex difference(UnboundedComplex b, Complex<Twofold> total) {
    return {difference(b.re, total.re), difference(b.im, total.im)};
}

// Joins what `term_of` makes of each entry of this team's row, and has the first member write what `finish` makes of
// that.
template <class T, class Term, class Join, class Finish>
DEVICE void fold(const Params &p, T total, Term term_of, Join join, Finish finish) {
    const u32 local = local_index(), team = p.team, member = local % team;
    const u32 item = p.grid.group_index() * (GROUP / team) + local / team;
    const Row row = row_of(p, item);
    ROLLED for (u32 entry = row.first + member; row.is_wanted && entry < row.end; entry += team) total =
        join(total, term_of(entry));
    total = join_team(total, team, join);
    if (row.is_wanted && member == 0) *p.y.at<Num>(0, row.index, 0) = finish(row.index, total);
}

KERNEL run(const Params p) {
    if (!p.x.start) {
        return fold(
            p, Real(0), [&](u32 entry) INLINED { return magnitude(element(p.values, entry).bits); },
            [](Real a, Real b) INLINED { return larger(a, b); },
            [](u32, Real largest) INLINED { return from_real(largest); });
    }
    typedef decltype(twofold_product(Unbounded{}, Unbounded{})) Total;
    fold(
        p, twofold_product(unbound(Num{}), unbound(Num{})),
        [&](u32 entry) INLINED {
            const Num by = read_wide(p.x, 0, p.columns[entry], 0);
            return twofold_product(unbound(element(p.values, entry).bits), unbound(by));
        },
        [](Total a, Total b) INLINED { return twofold_sum(a, b); },
        [&](u32 row, Total total) INLINED {
            const Unbounded rest = difference(unbound(read_wide(p.b, 0, row, 0)), total);
            const Unbounded below = unbound(read_wide(p.below, 0, row, 0));
            return bound(shifted(quotient(rest, below), int(p.exponent)));
        });
}
