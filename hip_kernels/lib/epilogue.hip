// What happens to a sum on its way to D; src/backend/dense.rs has the formula. A thread works within
// one entry for the life of its `Output`. QUADS is D's type if its rows are made of aligned runs of four.

struct Epilogue {
    Matrix d, amax, c, table, bias;
    Factor alpha, beta, scale_a, scale_b, scale_c, scale_d;
};

struct Sizes {
    u64 activation, extent, results, m, n;
};

// The values of `extent`, as `Terms` in src/backend/dense.rs has them.
constexpr u64 PLAIN = 0, FUSED = 2;

typedef Pack<Num, 4> Quad;

constexpr u64 RELU = 1, GELU = 2;

// GELU's tanh form is x times a sigmoid too. The clamps keep every step finite, and NaN comes through x.
template <class R> DEVICE R gated(u64 activation, R x) {
    constexpr R LIMIT = sizeof(R) == 4 ? 80 : 700;
    const R linear = activation == GELU ? R(1.5957691216057308) : 1,
            cubic = activation == GELU ? R(0.044715) * linear : 0;
    const R bounded = clamped(x, -2 * LIMIT, LIMIT), gate = bounded * multiply_add(bounded * bounded, cubic, linear);
    const R y = quick_divide(x, 1 + exponential(-clamped(gate, -LIMIT, LIMIT)));
    return x < 0 && gate < -LIMIT ? 0 : y;
}

template <class R> DEVICE R activate(u64 activation, R x) {
    return activation != RELU ? gated(activation, x) : x <= 0 ? 0 : x;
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

    DEVICE N whole(N x, const Factor &scale) const {
        return !IS_REAL || varies(scale) ? x : x * read_factor(scale, own);
    }

    DEVICE N scaled(N x, const Factor &scale, u64 row, u64 col) const {
        return IS_REAL && varies(scale) ? x * read_wide(scale.m, own, row, col) : x;
    }

    DEVICE OutputOf(const Epilogue &e, const Sizes &sizes, u64 entry)
        : e(e), sizes(sizes), own(listed(e.table, entry, 0)), in_c(listed(e.table, entry, 3)),
          in_d(listed(e.table, entry, 4)), of_sum(read_factor(e.alpha, own)), of_c(read_factor(e.beta, own)),
          uses_sum(!is_zero(of_sum)), uses_c(!is_zero(of_c)), largest(0) {
        assign(of_y, 1, 0);
        of_sum = whole(whole(of_sum, e.scale_a), e.scale_b), of_c = whole(of_c, e.scale_c),
        of_y = whole(of_y, e.scale_d);
    }

    // Magnitudes order as their bits do, so the result does not depend on who comes first.
    DEVICE ~OutputOf() {
        if constexpr (IS_REAL) {
            if (e.amax.start) raise(e.amax.at<N>(own, 0, 0), largest);
        }
    }

    static DEVICE void raise(float *amax, float to) {
        if (bit_cast<u32>(to) > atomic_load(reinterpret_cast<u32 *>(amax)))
            atomic_max(reinterpret_cast<u32 *>(amax), bit_cast<u32>(to));
    }
    static DEVICE void raise(double *amax, double to) { atomic_max(reinterpret_cast<u64 *>(amax), bit_cast<u64>(to)); }

    DEVICE bool uses_old_d() const { return uses_c && !e.c.start; }

    // The whole formula for one element, short of rounding.
    DEVICE N blend(u64 row, u64 col, N sum, N old) {
        N y = {};
        if (uses_sum) y = scaled(scaled(of_sum, e.scale_a, row, col), e.scale_b, row, col) * sum;
        if (uses_c)
            y = multiply_add(scaled(of_c, e.scale_c, row, col), e.c.start ? read_any(e.c, in_c, row, col) : old, y);
        if constexpr (IS_REAL) {
            if (e.bias.start) y += read_any(e.bias, own, row, col);
            if (sizes.activation) y = activate(sizes.activation, y);
            largest = larger(largest, y);
            y *= scaled(of_y, e.scale_d, row, col);
        }
        return y;
    }

    static DEVICE void put(const Matrix &d, u64 entry, u64 row, u64 col, N y) {
        with_kind<N>(d.kind,
                     [&](auto element) INLINED { *d.at<decltype(element)>(entry, row, col) = element.narrow(y); });
    }

    DEVICE void store_one(u64 row, u64 col, N sum) {
        put(e.d, in_d, row, col, blend(row, col, sum, uses_old_d() ? read_any(e.d, in_d, row, col) : N{}));
    }

    // For a thread with one element to store, which would notice the cost of reading every factor.
    static DEVICE void store_only(const Epilogue &e, const Sizes &sizes, u64 entry, u64 row, u64 col, N sum) {
        if (sizes.extent != PLAIN) return OutputOf(e, sizes, entry).store_one(row, col, sum);
        N alpha;
        assign(alpha, e.alpha.re, e.alpha.im);
        const N y = is_zero(alpha) ? N{} : alpha * sum;
        // The compute types come first, and need no search for their conversion.
        if (e.d.kind < 4) return void(*e.d.at<N>(entry, row, col) = y);
        put(e.d, entry, row, col, y);
    }

    // Registers cannot be indexed, so a loop over four of them takes the first and rotates.
    static DEVICE void rotate(Quad &quad, N last) { quad = {{quad.at[1], quad.at[2], quad.at[3], last}}; }

#if defined(QUADS) && defined(TABULATES)
    // No term varies both ways, so each is a row's part times a column's, or plus it for the bias. A kernel with
    // shared memory and registers to spare tabulates these parts for its tile, and sets them before each store.
    struct alignas(16) Parts {
        N of_sum, of_c, of_y, bias;
    };
    Parts of_row, of_cols[4];

    // A row's parts take in the scalars.
    DEVICE Parts parts(bool is_row, u64 index) const {
        if (sizes.extent != FUSED || index >= (is_row ? sizes.m : sizes.n)) return {};
        const u64 row = is_row ? index : 0, col = is_row ? 0 : index;
        const auto part = [&](const Factor &scale) INLINED {
            return (is_row ? scale.m.row : scale.m.col) ? read_wide(scale.m, own, row, col) : 1;
        };
        const Parts whole = is_row ? Parts{of_sum, of_c, of_y} : Parts{1, 1, 1};
        const N bias = e.bias.start && is_row == (e.bias.row != 0) ? read_any(e.bias, own, row, col) : 0;
        return {whole.of_sum * part(e.scale_a) * part(e.scale_b), whole.of_c * part(e.scale_c),
                whole.of_y * part(e.scale_d), bias};
    }

    // As `blend`, on four elements. y comes as D's old contents.
    DEVICE void blend_quad(u64 row, u64 col, const Quad &sums, Quad &y) {
        Quad rest;
        UNROLLED for (int j = 0; j < 4; j++) rest.at[j] = of_row.bias + of_cols[j].bias;
        if (uses_c) {
            // Rolled, since each type's decoder four times over would add half to the time it takes to compile.
            ROLLED for (int j = 0; j < 4 && e.c.start; j++) rotate(y, read_any(e.c, in_c, row, col + j));
            UNROLLED for (int j = 0; j < 4; j++) {
                rest.at[j] = multiply_add(of_row.of_c * of_cols[j].of_c, y.at[j], rest.at[j]);
            }
        }
        UNROLLED for (int j = 0; j < 4; j++) {
            y.at[j] = uses_sum ? multiply_add(of_row.of_sum * of_cols[j].of_sum, sums.at[j], rest.at[j]) : rest.at[j];
        }
        if (sizes.activation == RELU) {
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] = activate(RELU, y.at[j]);
        } else if (sizes.activation) {
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] = gated(sizes.activation, y.at[j]);
        }
        UNROLLED for (int j = 0; j < 4; j++) {
            largest = larger(largest, y.at[j]), y.at[j] *= of_row.of_y * of_cols[j].of_y;
        }
    }
#endif

    // Four sums of one row, from a column that is a multiple of four.
    DEVICE void store_quad(u64 row, u64 col, Quad sums) {
        if (row >= sizes.m || col >= sizes.n) return;
#ifdef QUADS
        QUADS *const to = e.d.at<QUADS>(in_d, row, col);
        Pack<QUADS, 4> stored = {};
        if (uses_old_d()) stored = load<QUADS, 4>(to);
        Quad y;
        UNROLLED for (int j = 0; j < 4; j++) y.at[j] = stored.at[j].widen();
        if (sizes.extent == FUSED) {
#ifdef TABULATES
            blend_quad(row, col, sums, y);
#else
            ROLLED for (int j = 0; j < 4; j++) rotate(y, blend(row, col + j, sums.at[0], y.at[0])), rotate(sums, 0);
#endif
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

// Element `index` of D, counted entry by entry and row by row.
struct Place {
    u64 entry, row, col;

    DEVICE Place(const Sizes &sizes, u64 index) {
        // A 64-bit division costs as much as a tiny product.
        const bool fits = index >> 32 == 0;
        const u64 line = fits ? u32(index) / u32(sizes.n) : index / sizes.n;
        entry = fits ? u32(line) / u32(sizes.m) : line / sizes.m;
        row = u32(line) - u32(entry) * u32(sizes.m), col = u32(index) - u32(line) * u32(sizes.n);
    }
};
