// out[entry][part] = that part's share of a reduction of x, or of sum_i x[i] y[i].
//
// A team of threads strides through its share, then joins its results as a fixed tree; its first
// member writes the result. The wide form assumes contiguous vectors that start on 16 bytes.

typedef INPUT Input;
enum Reduction { Dot, Itself, Sum, Largest, Squares };
constexpr int LANES = WIDE ? 16 / sizeof(Input) : 1, WIDTH = WIDE ? 4 : 1;

struct Params {
    Grid grid;
    Matrix out, x, y, table, largest;
    u64 results, n, parts, team, root;
};

// A power of two that keeps the squares of the elements that matter within range.
DEVICE Real unit_of(const Params &p, u64 entry) {
    constexpr Real EDGE = sizeof(Real) == 4 ? 0x1p32 : 0x1p300, STEP = sizeof(Real) == 4 ? 0x1p80 : 0x1p600;
    const Real largest = p.largest.start ? *p.largest.at<Real>(entry, 0, 0) : 1;
    return largest < 1 / EDGE ? STEP : largest > EDGE ? 1 / STEP : 1;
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

template <class S> DEVICE S share(const Params &p, u64 entry, u64 first, u64 stride, Real unit) {
    const Input *x = p.x.at<Input>(listed(p.table, entry, 1), 0, 0),
                *y = p.y.at<Input>(listed(p.table, entry, 2), 0, 0);
    Pack<S, WIDTH> sum = {};
    u64 i = first;
    // Several loads in flight at once.
    ROLLED for (; i + 3 * stride < p.n / LANES; i += 4 * stride) {
        UNROLLED for (int j = 0; j < 4; j++) add_vector(p, sum, x, y, i + j * stride, LANES, unit);
    }
    ROLLED for (; i * LANES < p.n; i += stride) add_vector(p, sum, x, y, i, least<u64>(LANES, p.n - i * LANES), unit);
    UNROLLED for (int j = 1; j < WIDTH; j++) sum.at[0] = join(sum.at[0], sum.at[j]);
    return sum.at[0];
}

template <class S> DEVICE void reduce(const Params &p) {
    S *const sums = shared<S>();
    const u32 team = p.team, local = local_index(), member = local % team;
    const u64 result = p.grid.group_index() * (GROUP / team) + local / team;
    // Teams past the end only keep the barriers company.
    const u64 entry = least(result, p.results - 1) / p.parts, part = result - entry * p.parts,
              own = listed(p.table, entry, 0);
    const Real unit = unit_of(p, own);
    S sum = result < p.results ? share<S>(p, entry, part * team + member, p.parts * team, unit) : S{};
    for (u32 half = team / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) sums[local] = sum;
        barrier();
        if (member < half) sum = join(sum, sums[local + half]);
    }
    if constexpr (SAME<S, Real>) {
        if (p.root) sum = square_root(sum) / unit;
    }
    if (result < p.results && member == 0) *p.out.at<S>(own, part, 0) = sum;
}

KERNEL run(const Params p) { reduce<RESULT::Num>(p); }
