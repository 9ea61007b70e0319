// out[entry][part] = that part's share of a reduction of x, or of sum_i x[i] y[i].
//
// A team of threads strides through its share in blocks of four loads, then joins its results as a
// fixed tree; its first member writes the result.
// The wide form assumes contiguous vectors that start on 16 bytes.

typedef INPUT Input;
enum Reduction { Dot, Itself, Sum, Largest, Squares };
constexpr int LANES = WIDE ? 16 / sizeof(Input) : 1, WIDTH = WIDE ? 4 : 1;

// The power of two that brings the largest element near 1, so that the squares that matter are within range.
DEVICE Real unit_of(const Params &p, u64 entry) {
    const int field = p.largest.start ? field_of(*p.largest.at<Real>(entry, 0, 0)) : BIAS;
    return power_of_two(least(most(BIAS - field, 1 - BIAS), BIAS - 1));
}

template <class S> DEVICE S join(S a, S b) {
    if constexpr (REDUCTION == Largest && SAME<S, Real>) {
        return larger(a, b);
    } else {
        return a + b;
    }
}

template <class S, Reduction R = REDUCTION> DEVICE S take(S sum, Num x, Num y, Real unit) {
    if constexpr (R == Dot || R == Itself) {
        return multiply_add(S(x), S(y), sum);
    } else if constexpr (R == Squares) {
        return square_add(x * unit, sum);
    } else if constexpr (R == Largest) {
        return join(sum, S(magnitude(x)));
    } else {
        return sum + x;
    }
}

// Takes in one load's first `count` elements. What follows them may be NaN.
template <class S>
DEVICE void add_vector(const Params &p, Pack<S, WIDTH> &sum, const Input *x, const Input *y, u64 i, int count,
                       Real unit) {
    const Pack<Input, LANES> xs = load<Input, LANES>(x + i64(i) * (WIDE ? LANES : p.x.row));
    const Pack<Input, LANES> ys = REDUCTION == Dot ? load<Input, LANES>(y + i64(i) * (WIDE ? LANES : p.y.row)) : xs;
    UNROLLED for (int j = 0; j < LANES; j++) {
        S &lane = sum.at[j % WIDTH];
        if (j < count)
            lane = take(lane, conjugated(xs.at[j].widen(), p.x.conj), conjugated(ys.at[j].widen(), p.y.conj), unit);
    }
}

// A sum of blocks, and by how much rounding has left it too large. Without that, terms of one sign would drift.
template <class S> struct Total {
    S sum, excess;

    DEVICE void add_block(Pack<S, WIDTH> lanes) {
        UNROLLED for (int half = WIDTH / 2; half > 0; half /= 2) {
            UNROLLED for (int j = 0; j < half; j++) lanes.at[j] = join(lanes.at[j], lanes.at[j + half]);
        }
        const S before = sum, due = lanes.at[0] + -excess;
        sum = join(before, REDUCTION == Largest ? lanes.at[0] : due);
        if (REDUCTION != Largest) excess = is_finite(sum) ? sum + -before + -due : S{};
    }
};

template <class S> DEVICE S share(const Params &p, u64 entry, u64 first, u64 stride, Real unit) {
    const Input *x = p.x.at<Input>(listed(p.table, entry, 1), 0, 0),
                *y = p.y.at<Input>(listed(p.table, entry, 2), 0, 0);
    Total<S> total = {};
    u64 i = first;
    // Several loads in flight at once.
    ROLLED for (; i + 3 * stride < p.n / LANES; i += 4 * stride) {
        Pack<S, WIDTH> block = {};
        UNROLLED for (int j = 0; j < 4; j++) add_vector(p, block, x, y, i + j * stride, LANES, unit);
        total.add_block(block);
    }
    Pack<S, WIDTH> last = {};
    ROLLED for (; i * LANES < p.n; i += stride) add_vector(p, last, x, y, i, least<u64>(LANES, p.n - i * LANES), unit);
    total.add_block(last);
    return total.sum;
}

template <class S> DEVICE void reduce(const Params &p) {
    const u32 team = p.team, local = local_index(), member = local % team;
    const u64 result = p.grid.group_index() * (GROUP / team) + local / team;
    // Teams past the end only keep the barriers company.
    const u64 entry = least(result, p.results - 1) / p.parts, part = result - entry * p.parts,
              own = listed(p.table, entry, 0);
    const Real unit = unit_of(p, own);
    S sum = result < p.results ? share<S>(p, entry, part * team + member, p.parts * team, unit) : S{};
    sum = join_team(sum, team, [](S a, S b) INLINED { return join(a, b); });
    if constexpr (SAME<S, Real>) {
        if (p.root) sum = square_root(sum) / unit;
    }
    if (result < p.results && member == 0) *p.out.at<S>(own, part, 0) = sum;
}

KERNEL run(const Params p) { reduce<RESULT::Num>(p); }
