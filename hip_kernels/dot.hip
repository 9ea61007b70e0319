// out[entry * parts + part] = that part's share of sum_i x[i] y[i].
//
// A team of threads strides through its share, then adds up as a fixed tree; its first member writes
// the result. The wide form assumes contiguous vectors that start on 16 bytes.

typedef INPUT Input;
enum class Partner { Y, X, One };
constexpr int LANES = WIDE ? 16 / sizeof(Input) : 1;

struct Params {
    Grid grid;
    Matrix out, x, y;
    u64 results, n, parts, team;
};

// Adds the products of one vector's first `count` elements. What follows them may be NaN.
DEVICE void add_vector(const Params &p, Pack<float, LANES> &sum, u64 entry, u64 i, int count) {
    const auto fetch = [&](const Matrix &v) {
        return load<Input, LANES>(WIDE ? v.at<Input>(entry, 0, 0) + i * LANES : v.at<Input>(entry, i, 0));
    };
    const Pack<Input, LANES> x = fetch(p.x), y = Partner::PARTNER == Partner::Y ? fetch(p.y) : x;
    UNROLLED for (int j = 0; j < LANES; j++) {
        const float other = Partner::PARTNER == Partner::One ? 1 : y.at[j].widen();
        if (j < count) sum.at[j] = multiply_add(x.at[j].widen(), other, sum.at[j]);
    }
}

DEVICE float share(const Params &p, u64 entry, u64 first, u64 stride) {
    Pack<float, LANES> sum = {};
    u64 i = first;
    // Several loads in flight at once.
    ROLLED for (; i + 3 * stride < p.n / LANES; i += 4 * stride) {
        UNROLLED for (int j = 0; j < 4; j++) add_vector(p, sum, entry, i + j * stride, LANES);
    }
    ROLLED for (; i * LANES < p.n; i += stride) add_vector(p, sum, entry, i, least<u64>(LANES, p.n - i * LANES));
    UNROLLED for (int j = 1; j < LANES; j++) sum.at[0] += sum.at[j];
    return sum.at[0];
}

KERNEL run(const Params p) {
    float *const sums = shared<float>();
    const u32 team = p.team, local = local_index(), member = local % team;
    const u64 result = p.grid.group_index() * (GROUP / team) + local / team;
    float sum = result < p.results ? share(p, result / p.parts, result % p.parts * team + member, p.parts * team) : 0;
    for (u32 half = team / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) sums[local] = sum;
        barrier();
        if (member < half) sum += sums[local + half];
    }
    if (result < p.results && member == 0) *p.out.at<float>(0, result, 0) = sum;
}
