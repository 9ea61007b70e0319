// D = epilogue(f(Z)); src/op/family/activate.rs has the functions. One thread writes one element, or one aligned run of
// four.

#ifdef QUADS
constexpr int RUN = 4;
#else
constexpr int RUN = 1;
#endif

constexpr bool IS_SINGLE = sizeof(Real) == 4;
constexpr Real EXP_LIMIT = IS_SINGLE ? 80 : 700;
// Beyond this, every gate and every slope is 0 or 1.
constexpr Real FAR = IS_SINGLE ? 12.5 : 37;

struct Both {
    Real first, second;
};

// The sigmoid of x and of -x.
DEVICE Both sigmoids(Real x) {
    const Real small = magnitude(x) > EXP_LIMIT ? 0 : exponential(-least(magnitude(x), EXP_LIMIT));
    const Real high = quick_divide(Real(1), 1 + small), low = small * high;
    return x < 0 ? Both{low, high} : Both{high, low};
}

template <class... Terms> DEVICE Real polynomial(Real t, Terms... terms) {
    Real sum = 0;
    ((sum = multiply_add(sum, t, Real(terms))), ...);
    return sum;
}

// The normal distribution below x, and its density there. The tail is the density's exponential times a fitted
// polynomial.
DEVICE Both normal(Real x) {
    const Real u = least(magnitude(x), FAR), t = (4 - u) / (4 + u);
    const Real series =
        IS_SINGLE
            ? polynomial(t, 0.000113815705, 0.000216519753, -0.00158052886, -0.00353122624, 0.00753408162, 0.0604068552,
                         0.186521991, 0.38713672, 0.607896643, 0.755285138)
            : polynomial(t, 7.2934049155358395e-10, -2.5320700842798198e-9, -1.9176202654888451e-9,
                         1.9648164841999321e-8, -1.3301598871898361e-8, -8.544101581566927e-8, 1.5500221720664896e-7,
                         2.7182242883728201e-7, -1.0215860046791969e-6, -6.2970023068258101e-7, 5.9201892294913782e-6,
                         7.1666537988922676e-7, -3.5144690911602129e-5, -1.9082577403532002e-6, 0.00023109493608240817,
                         0.00013334431222793907, -0.0016308184576903223, -0.003479692367371954, 0.0075401889667329307,
                         0.060396574890935349, 0.18652185795965708, 0.38713740074221457, 0.60789664197189211,
                         0.75528513041575149);
    const Real bell = magnitude(x) > FAR ? 0 : exponential(Real(-0.5) * u * u), tail = bell * series / (4 + u);
    return {x < 0 ? tail : 1 - tail, bell * Real(0.3989422804014327)};
}

// Every activation is x times a gate. This gives the gate, and the activation's slope.
DEVICE Both gate_and_slope(u64 kind, Real x) {
    const Real bounded = clamped(x, -2 * EXP_LIMIT, 2 * EXP_LIMIT);
    if (kind == RELU) return {Real(x > 0), Real(x > 0)};
    if (kind == GELU_ERF) {
        const auto [below, density] = normal(x);
        return {below, multiply_add(bounded, density, below)};
    }
    const auto [linear, of_cube] = gate_factors<Real>(kind).at;
    const Real cubic = of_cube * bounded * bounded;
    const auto [gate, rest] = sigmoids(bounded * (linear + cubic));
    return {gate, multiply_add(bounded * gate * rest, multiply_add(Real(3), cubic, linear), gate)};
}

// A shut gate stops an infinite x too.
DEVICE Real through(Real x, Real gate) { return gate == 0 ? 0 : x * gate; }

DEVICE Real element(const Params &p, u64 entry, u64 row, u64 col) {
    const Real z = read_wide(p.z, entry, row, col), other = p.other.start ? read_any(p.other, entry, row, col) : 0;
    Real y = z;
    if (p.step == GPT_OSS) {
        const Real capped = least(z, Real(7));
        y = through(capped, sigmoids(Real(1.702) * capped).first) * (clamped(other, Real(-7), Real(7)) + 1);
    } else if (p.kind) {
        const auto [gate, slope] = gate_and_slope(p.kind, p.step == GRADIENT ? other : z);
        y = p.step == GRADIENT ? z * slope : through(z, gate) * (p.step == GATED ? other : 1);
    }
    if (p.clamps && y == y) y = clamped(y, Real(p.bounds[0].re), Real(p.bounds[1].re));
    return z != z ? z : other != other ? other : y;
}

KERNEL run(const Params p) {
    const auto [entry, row, col] = Place(p, p.grid.item() * RUN);
    if (entry >= p.results) return;
    Output output(p, entry);
    Quad values = {};
    UNROLLED for (int j = 0; j < RUN; j++) values.at[j] = element(p, output.own, row, col + j);
    RUN == 4 ? output.store_quad(row, col, values) : output.store_one(row, col, values.at[0]);
}
