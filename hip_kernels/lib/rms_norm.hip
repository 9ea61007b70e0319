// y = x / sqrt(mean x² + eps) * weight, for rowwise.hip.

constexpr u32 PADDING = 0;

// The bits of the largest magnitude, the root of eps included, and the sum of the squares at the scale that suits it.
struct alignas(8) Summary {
    u32 peak;
    float sum;
};

DEVICE Summary no_summary(const Params &p) { return {u32(p.root_of_eps), 0}; }

// The exponent that brings the peak near 1, so that the squares that matter are within range.
DEVICE int shift_of(u32 peak) { return least(most(BIAS - int(peak >> FIELD_SHIFT), 1 - BIAS), BIAS - 1); }

DEVICE float scaled(float value, u32 peak) { return value * power_of_two(shift_of(peak)); }

DEVICE Summary with_peak(const Params &, Summary summary, const Quad &x, u32) {
    UNROLLED for (int i = 0; i < 4; i++) summary.peak = higher(summary.peak, bit_cast<u32>(x.at[i]) & ~SIGN);
    return summary;
}

DEVICE Summary with_sum(Summary summary, Quad x) {
    UNROLLED for (int i = 0; i < 4; i++) x.at[i] = scaled(x.at[i], summary.peak);
    const float squares = square_add(x.at[0], x.at[1] * x.at[1]) + square_add(x.at[2], x.at[3] * x.at[3]);
    return {summary.peak, summary.sum + squares};
}

DEVICE Summary join(Summary a, Summary b) {
    const bool is_a = a.peak >= b.peak;
    const u32 peak = higher(a.peak, b.peak);
    const float share = aligner(2 * shift_of(peak), 2 * shift_of(least(a.peak, b.peak)));
    return {peak, multiply_add(is_a ? b.sum : a.sum, share, is_a ? a.sum : b.sum)};
}

// The sum gives way to the factor of the scaled elements.
DEVICE Summary settled(const Params &p, Summary summary) {
    if (summary.peak == 0 || summary.peak >= PLUS_INFINITY) return {summary.peak, bit_cast<float>(u32(NOT_A_NUMBER))};
    const float root = scaled(bit_cast<float>(u32(p.root_of_eps)), summary.peak);
    const float mean = multiply_add(summary.sum, bit_cast<float>(u32(p.inverse_width)), root * root);
    return {summary.peak, 1 / square_root(mean)};
}

DEVICE void finish(const Params &p, Summary summary, Quad x, const Quad &weights, u32 entry, u32 row, u32 col) {
    UNROLLED for (int i = 0; i < 4; i++) x.at[i] = scaled(x.at[i], summary.peak) * summary.sum * weights.at[i];
    store_quad<Y_TYPE, Y_WIDE>(p.y, entry, row, col, p.n, x);
}
