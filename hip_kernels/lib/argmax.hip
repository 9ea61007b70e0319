// y = the first column that has the row's highest rank, for rowwise.hip.

// It loses every tie, since its columns come last.
constexpr u32 PADDING = MINUS_INFINITY;

// The highest rank, and its first column.
struct alignas(8) Summary {
    u32 peak, col;
};

DEVICE Summary no_summary(const Params &) { return {0, 0}; }

// A thread meets its columns in order.
DEVICE Summary with_peak(const Params &p, Summary summary, const Quad &x, u32 col) {
    UNROLLED for (u32 i = 0; i < 4; i++) {
        const u32 rank = rank_of(x.at[i]);
        if (rank > summary.peak) summary = {rank, u32(p.first) + col + i};
    }
    return summary;
}

DEVICE Summary with_sum(Summary summary, const Quad &) { return summary; }

DEVICE Summary join(Summary a, Summary b) {
    const bool takes_b = b.peak > a.peak || (b.peak == a.peak && b.col < a.col);
    return {higher(a.peak, b.peak), takes_b ? b.col : a.col};
}

DEVICE Summary settled(const Params &, Summary summary) { return summary; }

DEVICE void finish(const Params &p, Summary summary, const Quad &, const Quad &, u32 entry, u32 row, u32 col) {
    if (col != 0) return;
    if (are_long(p.y)) {
        *p.y.at<u64>(entry, row, 0) = summary.col;
    } else {
        *p.y.at<u32>(entry, row, 0) = summary.col;
    }
}
