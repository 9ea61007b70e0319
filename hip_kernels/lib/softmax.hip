// y = exp(x - max x) / sum exp(x - max x), for rowwise.hip.

constexpr u32 PADDING = MINUS_INFINITY;
// The exponential of anything further below zero is not a normal number.
constexpr float FAR = 87.3f;

// The rank of the largest element, and the sum of the exponentials with that one subtracted.
struct alignas(8) Summary {
    u32 peak;
    float sum;
};

DEVICE Summary no_summary(const Params &) { return {SIGN - PLUS_INFINITY, 0}; }

// A mask under a peak that is a mask too makes a NaN of the difference, and so gives zero as well.
DEVICE float share_of(float value, u32 peak) {
    const float below = value - value_of(peak);
    return below >= -FAR ? exponential(below) : 0;
}

DEVICE Summary with_peak(const Params &, Summary summary, const Quad &x, u32) {
    UNROLLED for (int i = 0; i < 4; i++) summary.peak = higher(summary.peak, rank_of(x.at[i]));
    return summary;
}

DEVICE Summary with_sum(Summary summary, const Quad &x) {
    const auto share = [&](int i) INLINED { return share_of(x.at[i], summary.peak); };
    return {summary.peak, summary.sum + ((share(0) + share(1)) + (share(2) + share(3)))};
}

DEVICE Summary join(Summary a, Summary b) {
    const bool is_a = a.peak >= b.peak;
    const u32 peak = higher(a.peak, b.peak);
    const float share = share_of(value_of(least(a.peak, b.peak)), peak);
    return {peak, multiply_add(is_a ? b.sum : a.sum, share, is_a ? a.sum : b.sum)};
}

// The sum gives way to its inverse.
DEVICE Summary settled(const Params &, Summary summary) {
    return {summary.peak, is_finite(value_of(summary.peak)) ? 1 / summary.sum : bit_cast<float>(u32(NOT_A_NUMBER))};
}

DEVICE void finish(const Params &p, Summary summary, Quad x, const Quad &, u32 entry, u32 row, u32 col) {
    UNROLLED for (int i = 0; i < 4; i++) x.at[i] = share_of(x.at[i], summary.peak) * summary.sum;
    store_quad<Y_TYPE, Y_WIDE>(p.y, entry, row, col, p.n, x);
}
