// y = join(y, 2^exponent * alpha * x * above / below * jitter), in unbounded numbers; src/op/family/pointwise.rs has
// the terms. One thread writes one element.

DEVICE Real jitter(u32 key) {
    u32 hash = key * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca77u;
    hash = (hash ^ hash >> 13) * 0xc2b2ae3du;
    return bit_cast<float>((hash & 1u << 31) | 0x3f000000 | hash << 1 >> 9);
}

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    Num *const y = p.y.at<Num>(0, i, 0);
    const Num old = p.join != REPLACE || !p.x.start ? *y : Num{};
    const Num given = p.x.start ? read_wide(p.x, 0, i, 0) : old, alpha = read_factor(p.alpha, 0);
    const int exponent = int(p.exponent);
    // A solver adds a multiple of one vector in every step.
    if (p.join == ADD && !p.above.start && !p.below.start && !p.jitter && most(exponent, -exponent) < 2 * TAME) {
        const Num plain = multiply_add(alpha * power_of_two(exponent), given, old);
        if (is_tame(alpha) && is_ordinary(plain)) return void(*y = plain);
    }
    Unbounded term = unbound(given);
    if (p.above.start) term = product(unbound(read_wide(p.above, 0, i, 0)), term);
    if (p.below.start) term = quotient(term, unbound(read_wide(p.below, 0, i, 0)));
    if (p.jitter) term = product(unbound(from_real(jitter(p.jitter + i))), term);
    Num result = p.join == ADD ? old : -Num{};
    if (!is_zero(alpha)) result = bound(product_add(shifted(unbound(alpha), exponent), term, unbound(result)));
    if (p.join == LARGER) result = from_real(larger(magnitude(old), magnitude(result)));
    if (p.join >= SMALLER)
        result = from_real(is_zero(old) ? magnitude(result) : least(magnitude(old), magnitude(result)));
    if (p.join == SMALLER_POWER) result = from_real(bound(UnboundedReal{1, unbound(real_part(result)).exponent}));
    *y = result;
}
