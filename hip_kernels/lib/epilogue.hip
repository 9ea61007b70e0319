// What happens to a sum on its way to D; src/backend/dense.rs has the formula. A thread works within
// one entry for the life of its `Output`. QUADS is D's type if its rows are made of aligned runs of four.

struct Epilogue {
    Matrix d, amax, c, table, bias;
    Factor alpha, beta, scale_a, scale_b, scale_c, scale_d;
};

struct Sizes {
    u64 activation, fused, results, m, n;
};

typedef Pack<Num, 4> Quad;

// GELU's tanh form is x times a sigmoid too. Clamping first keeps every step finite.
template <class R> DEVICE R activate(u64 activation, R x) {
    constexpr R LIMIT = sizeof(R) == 4 ? 80 : 700;
    if (x != x) return x;
    if (activation == 1) return x > 0 ? x : 0;
    R gate = least(-least(-x, 2 * LIMIT), LIMIT);
    if (activation == 2) gate *= multiply_add(gate * gate, R(0.044715 * 1.5957691216057308), R(1.5957691216057308));
    return gate < -LIMIT ? 0 : x / (1 + exponential(-least(gate, LIMIT)));
}

template <class N> struct OutputOf {
    static constexpr bool IS_REAL = SAME<N, Real>;

    const Epilogue &e;
    const Sizes &sizes;
    // The entry's number in the call, in C and in D.
    u64 own, in_c, in_d;
    // The factors of the sum, of C and of Y, as far as they are the same for the whole entry.
    N of_sum, of_c, of_y;
    bool uses_sum, uses_c;
    Real largest;

    static DEVICE bool varies(const Factor &scale) { return scale.m.row | scale.m.col; }

    DEVICE N whole(N x, const Factor &scale) const { return !IS_REAL || varies(scale) ? x : x * read_factor(scale, own); }

    DEVICE N scaled(N x, const Factor &scale, u64 row, u64 col) const {
        return IS_REAL && varies(scale) ? x * read_wide(scale.m, own, row, col) : x;
    }

    DEVICE OutputOf(const Epilogue &e, const Sizes &sizes, u64 entry)
        : e(e), sizes(sizes), own(listed(e.table, entry, 0)), in_c(listed(e.table, entry, 3)), in_d(listed(e.table, entry, 4)),
          of_sum(read_factor(e.alpha, own)), of_c(read_factor(e.beta, own)), uses_sum(!is_zero(of_sum)), uses_c(!is_zero(of_c)),
          largest(0) {
        assign(of_y, 1, 0);
        of_sum = whole(whole(of_sum, e.scale_a), e.scale_b), of_c = whole(of_c, e.scale_c), of_y = whole(of_y, e.scale_d);
    }

    // Magnitudes order as their bits do, so the result does not depend on who comes first.
    DEVICE ~OutputOf() {
        if constexpr (IS_REAL) {
            if (e.amax.start) raise(e.amax.at<N>(own, 0, 0), largest);
        }
    }

    static DEVICE void raise(float *amax, float to) {
        if (bit_cast<u32>(to) > atomic_load(reinterpret_cast<u32 *>(amax))) atomic_max(reinterpret_cast<u32 *>(amax), bit_cast<u32>(to));
    }
    static DEVICE void raise(double *amax, double to) { atomic_max(reinterpret_cast<u64 *>(amax), bit_cast<u64>(to)); }

    DEVICE bool uses_old_d() const { return uses_c && !e.c.start; }

    // The whole formula for one element, short of rounding.
    DEVICE N blend(u64 row, u64 col, N sum, N old) {
        N y = {};
        if (uses_sum) y = scaled(scaled(of_sum, e.scale_a, row, col), e.scale_b, row, col) * sum;
        if (uses_c) y = multiply_add(scaled(of_c, e.scale_c, row, col), e.c.start ? read_any(e.c, in_c, row, col) : old, y);
        if constexpr (IS_REAL) {
            if (e.bias.start) y += read_any(e.bias, own, row, col);
            if (sizes.activation) y = activate(sizes.activation, y);
            largest = larger(largest, y);
            y *= scaled(of_y, e.scale_d, row, col);
        }
        return y;
    }

    DEVICE void store_one(u64 row, u64 col, N sum) {
        const N y = blend(row, col, sum, uses_old_d() ? read_any(e.d, in_d, row, col) : N{});
        with_kind<N>(e.d.kind, [&](auto element) INLINED { *e.d.at<decltype(element)>(in_d, row, col) = element.narrow(y); });
    }

    // Registers cannot be indexed, so a loop over four of them takes the first and rotates.
    static DEVICE void rotate(Quad &quad, N last) { quad = {{quad.at[1], quad.at[2], quad.at[3], last}}; }

    // Four sums of one row, from a column that is a multiple of four.
    DEVICE void store_quad(u64 row, u64 col, Quad sums) {
        if (row >= sizes.m || col >= sizes.n) return;
#ifdef QUADS
        QUADS *const to = e.d.at<QUADS>(in_d, row, col);
        Pack<QUADS, 4> stored = {};
        if (uses_old_d()) stored = load<QUADS, 4>(to);
        Quad y;
        UNROLLED for (int j = 0; j < 4; j++) y.at[j] = stored.at[j].widen();
        if (sizes.fused) {
            ROLLED for (int j = 0; j < 4; j++) rotate(y, blend(row, col + j, sums.at[0], y.at[0])), rotate(sums, 0);
        } else {
            UNROLLED for (int j = 0; j < 4; j++) {
                const N product = uses_sum ? of_sum * sums.at[j] : 0;
                y.at[j] = (uses_c ? multiply_add(of_c, y.at[j], product) : product) * of_y;
            }
        }
        UNROLLED for (int j = 0; j < 4; j++) stored.at[j] = QUADS::narrow(y.at[j]);
        store(to, stored);
#else
        ROLLED for (int j = 0; j < 4 && col + j < sizes.n; j++) store_one(row, col + j, sums.at[0]), rotate(sums, {});
#endif
    }
};

typedef OutputOf<Num> Output;
