// What happens to a sum on its way to D; src/op/epilogue.rs has the formula. A thread works within
// one entry for the life of its `Output`. QUADS is D's type if its rows are made of aligned runs of four.
//
// Plain arithmetic serves where every factor is tame and the result ordinary. Any other element is
// computed again in unbounded numbers.

typedef Pack<Num, 4> Quad;

// GELU's tanh form is x times a sigmoid too. These are the factors of x and of its cube in the sigmoid's argument.
template <class R> DEVICE Pack<R, 2> gate_factors(u64 activation) {
    const R linear = activation == GELU ? R(1.5957691216057308) : 1;
    return {{linear, activation == GELU ? R(0.044715) * linear : 0}};
}

// The clamps keep every step finite, and NaN comes through x.
template <class R> DEVICE R gated(u64 activation, R x) {
    constexpr R LIMIT = sizeof(R) == 4 ? 80 : 700;
    const auto [linear, cubic] = gate_factors<R>(activation).at;
    const R bounded = clamped(x, -2 * LIMIT, LIMIT), gate = bounded * multiply_add(bounded * bounded, cubic, linear);
    const R y = quick_divide(x, 1 + exponential(-clamped(gate, -LIMIT, LIMIT)));
    return x < 0 && gate < -LIMIT ? 0 : y;
}

template <class R> DEVICE R activate(u64 activation, R x) {
    return activation != RELU ? gated(activation, x) : x <= 0 ? 0 : x;
}

template <class N> struct OutputOf {
    static constexpr bool IS_REAL = SAME<N, Real>;

    const Params &p;
    // The entry's number in the call, in C and in D.
    u64 own, in_c, in_d;
    // The factors of the sum, of C and of Y, as far as they are the same for the whole entry.
    N of_sum, of_c, of_y;
    bool uses_sum, uses_c, are_tame;
    Real largest;

    // Of the rows that the entry may write.
#if BY_ROWS
    DEVICE u64 rows_end() const { return own_end; }
    u32 own_end;
#else
    DEVICE u64 rows_end() const { return p.m; }
#endif

    static DEVICE bool varies(const Factor &scale) { return scale.m.row | scale.m.col; }

    // x times a scale, if that is the same for the whole entry.
    DEVICE N whole(N x, const Factor &scale) {
        if (!IS_REAL || varies(scale)) return x;
        const N factor = read_factor(scale, own);
        are_tame &= is_tame(factor);
        return x * factor;
    }

    // x times a scale, if that is not.
    DEVICE N scaled(N x, const Factor &scale, u64 row, u64 col, bool &is_plain) const {
        if (!IS_REAL || !varies(scale)) return x;
        const N factor = read_wide(scale.m, own, row, col);
        is_plain &= is_tame(factor);
        return x * factor;
    }

    DEVICE Unbounded unbounded_scaled(Unbounded x, const Factor &scale, u64 row, u64 col) const {
        if (!IS_REAL) return x;
        return product(x, unbound(scale.m.start ? read_wide(scale.m, own, row, col) : read_factor(scale, own)));
    }

    DEVICE OutputOf(const Params &p, u64 entry)
        : p(p), own(listed(p.table, entry, 0)), in_c(listed(p.table, entry, 3)), in_d(listed(p.table, entry, 4)),
          of_sum(read_factor(p.factors[ALPHA], own)), of_c(read_factor(p.factors[BETA], own)),
          uses_sum(!is_zero(of_sum)), uses_c(!is_zero(of_c)), largest(0) {
        are_tame = (!uses_sum | is_tame(of_sum)) & (!uses_c | is_tame(of_c));
        assign(of_y, 1, 0);
        of_sum = whole(whole(of_sum, p.factors[SCALE_A]), p.factors[SCALE_B]), of_c = whole(of_c, p.factors[SCALE_C]),
        of_y = whole(of_y, p.factors[SCALE_D]);
#if BY_ROWS
        own_end = group_edge(p, entry + 1, p.m);
#elif BY_INNER
        uses_sum &= group_edge(p, entry, p.k) < group_edge(p, entry + 1, p.k);
#endif
    }

    // Magnitudes order as their bits do, so the result does not depend on who comes first.
    DEVICE ~OutputOf() {
        if constexpr (IS_REAL) {
            if (p.amax.start && largest != 0) raise(p.amax.at<N>(own, 0, 0), largest);
        }
    }

    static DEVICE void raise(float *amax, float to) {
        if (bit_cast<u32>(to) > atomic_load(reinterpret_cast<u32 *>(amax)))
            atomic_max(reinterpret_cast<u32 *>(amax), bit_cast<u32>(to));
    }
    static DEVICE void raise(double *amax, double to) { atomic_max(reinterpret_cast<u64 *>(amax), bit_cast<u64>(to)); }

    DEVICE bool uses_old_d() const { return uses_c && !p.c.start; }

    // An element's own terms. Those that are not used are zero.
    struct Terms {
        N sum, c, bias;
    };

    DEVICE Terms terms_of(u64 row, u64 col, N sum, N old) const {
        return {uses_sum ? sum : N{}, uses_c && p.c.start ? read_any(p.c, in_c, row, col) : old,
                IS_REAL && p.bias.start ? read_any(p.bias, own, row, col) : N{}};
    }

    DEVICE N unbounded_blend(u64 row, u64 col, const Terms &terms) {
        auto y = unbound(terms.sum);
        if (uses_sum) {
            const Unbounded of_a =
                unbounded_scaled(unbound(read_factor(p.factors[ALPHA], own)), p.factors[SCALE_A], row, col);
            y = product(unbounded_scaled(of_a, p.factors[SCALE_B], row, col), y);
        }
        if (uses_c)
            y = product_add(unbounded_scaled(unbound(read_factor(p.factors[BETA], own)), p.factors[SCALE_C], row, col),
                            unbound(terms.c), y);
        if constexpr (IS_REAL) {
            if (p.bias.start) y = product_add({1, 0}, unbound(terms.bias), y);
            // Every activation is linear this far from 1, either way.
            const int near = least(most(y.exponent, -60), 60);
            if (p.activation)
                y = shifted(unbound(activate(p.activation, y.mantissa * power_of_two(near))), y.exponent - near);
            largest = larger(largest, bound(y));
        }
        return bound(unbounded_scaled(y, p.factors[SCALE_D], row, col));
    }

    // The whole formula for one element, short of rounding.
    DEVICE N blend(u64 row, u64 col, N sum, N old) {
        const Terms terms = terms_of(row, col, sum, old);
        bool is_plain = are_tame;
        N y = {};
        if (uses_sum)
            y = scaled(scaled(of_sum, p.factors[SCALE_A], row, col, is_plain), p.factors[SCALE_B], row, col, is_plain) *
                sum;
        if (uses_c) y = multiply_add(scaled(of_c, p.factors[SCALE_C], row, col, is_plain), terms.c, y);
        if (IS_REAL && p.bias.start) y = y + terms.bias;
        const N last = scaled(of_y, p.factors[SCALE_D], row, col, is_plain);
        if (!is_plain || !(is_ordinary(y) || (is_zero(terms.sum) && is_zero(terms.c) && is_zero(terms.bias))))
            return unbounded_blend(row, col, terms);
        if constexpr (IS_REAL) {
            if (p.activation) y = activate(p.activation, y);
            largest = larger(largest, y);
            y *= last;
        }
        return y;
    }

    static DEVICE void put(const Matrix &d, u64 entry, u64 row, u64 col, N y) {
        with_kind<N>(d.kind,
                     [&](auto element) INLINED { *d.at<decltype(element)>(entry, row, col) = element.narrow(y); });
    }

    DEVICE void store_one(u64 row, u64 col, N sum) {
        put(p.d, in_d, row, col, blend(row, col, sum, uses_old_d() ? read_any(p.d, in_d, row, col) : N{}));
    }

    // For a thread with one element to store, which would notice the cost of reading every factor.
    static DEVICE void store_only(const Params &p, u64 entry, u64 row, u64 col, N sum) {
        N alpha;
        assign(alpha, p.factors[ALPHA].re, p.factors[ALPHA].im);
        const N y = alpha * sum;
        // One real product is rounded once, whatever its size.
        if (p.extent != PLAIN || !(IS_REAL || is_ordinary(y) || is_zero(sum)))
            return OutputOf(p, entry).store_one(row, col, sum);
        // The usual type needs no search for its conversion.
        if (p.d.kind == F32) return void(*p.d.at<N>(entry, row, col) = y);
        put(p.d, entry, row, col, y);
    }

    // Registers cannot be indexed, so a loop over four of them takes the first and rotates.
    static DEVICE void rotate(Quad &quad, N last) { quad = {{quad.at[1], quad.at[2], quad.at[3], last}}; }

    // The test in `blend`, on four elements.
    static DEVICE bool are_plain(const Quad &y, const Quad &sums, const Quad &c) {
        Real low = magnitude(y.at[0]), high = low;
        UNROLLED for (int j = 1; j < 4; j++) low = least(low, magnitude(y.at[j])),
                                             high = larger(high, magnitude(y.at[j]));
        if (is_ordinary(low) && is_ordinary(high)) return true;
        bool all = true;
        UNROLLED for (int j = 0; j < 4; j++) all &= is_ordinary(y.at[j]) | (is_zero(sums.at[j]) & is_zero(c.at[j]));
        return all;
    }

#if TABULATES
    // No term varies both ways, so each is a row's part times a column's, or plus it for the bias. A kernel with
    // shared memory and registers to spare tabulates these parts for its tile, and sets them before each store.
    // The bias is NaN unless all are tame.
    struct alignas(16) Parts {
        N of_sum, of_c, of_y, bias;
    };
    Parts of_row, of_cols[4];

    // A row's parts take in the scalars.
    DEVICE Parts parts(bool is_row, u64 index) const {
        if (p.extent != FUSED || index >= (is_row ? p.m : p.n)) return {};
        const u64 row = is_row ? index : 0, col = is_row ? 0 : index;
        bool is_plain = are_tame;
        const auto part = [&](N x, const Factor &scale) INLINED {
            return (is_row ? scale.m.row : scale.m.col) ? scaled(x, scale, row, col, is_plain) : x;
        };
        const Parts whole = is_row ? Parts{of_sum, of_c, of_y} : Parts{1, 1, 1};
        const N bias = p.bias.start && is_row == (p.bias.row != 0) ? read_any(p.bias, own, row, col) : 0;
        const Parts all = {part(part(whole.of_sum, p.factors[SCALE_A]), p.factors[SCALE_B]),
                           part(whole.of_c, p.factors[SCALE_C]), part(whole.of_y, p.factors[SCALE_D]), bias};
        return {all.of_sum, all.of_c, all.of_y, is_plain ? bias : bit_cast<float>(0x7fc00000)};
    }

    // A quick test that passes most plain results. Matrix cores leave little time to hide one in, and magnitudes cost
    // nothing as operands. It gives NaN for NaN, and zero for any other result that needs a closer look.
    template <int LEN> static DEVICE N screen(const Pack<N, LEN> &y) {
        N low = lesser_magnitude(y.at[0], y.at[1]), total = absolute(y.at[0]) + absolute(y.at[1]);
        UNROLLED for (int j = 2; j < LEN; j += 2) {
            low = lesser_magnitude(low, lesser_magnitude(y.at[j], y.at[j + 1]));
            total += absolute(y.at[j]) + absolute(y.at[j + 1]);
        }
        const bool is_plain = low >= power_of_two(LEAST_ORDINARY_FIELD - BIAS) && total < power_of_two(BIAS - 2);
        return is_plain || total != total ? total : 0;
    }

    // As `blend`, on four elements, unless one is not plain. c comes as D's old contents.
    DEVICE bool blend_quad(u64 row, u64 col, const Quad &sums, Quad c, Quad &y) {
        UNROLLED for (int j = 0; j < 4; j++) y.at[j] = of_row.bias + of_cols[j].bias;
        if (uses_c) {
            // Rolled, since each type's decoder four times over would add half to the time it takes to compile.
            ROLLED for (int j = 0; j < 4 && p.c.start; j++) rotate(c, read_any(p.c, in_c, row, col + j));
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] =
                multiply_add(of_row.of_c * of_cols[j].of_c, c.at[j], y.at[j]);
        }
        UNROLLED for (int j = 0; j < 4 && uses_sum; j++) {
            y.at[j] = multiply_add(of_row.of_sum * of_cols[j].of_sum, sums.at[j], y.at[j]);
        }
        const N screened = screen(y);
        if (!(screened > 0) && (screened != screened || !are_plain(y, sums, c))) return false;
        if (p.activation == RELU) {
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] = activate(RELU, y.at[j]);
        } else if (p.activation) {
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] = gated(p.activation, y.at[j]);
        }
        UNROLLED for (int j = 0; j < 4; j++) {
            largest = larger(largest, y.at[j]), y.at[j] *= of_row.of_y * of_cols[j].of_y;
        }
        return true;
    }

    DEVICE N blend_rest(u64 row, u64 col, N sum, N old) {
        return unbounded_blend(row, col, terms_of(row, col, sum, old));
    }
#else
    DEVICE bool blend_quad(u64, u64, const Quad &, Quad, Quad &) { return false; }
    DEVICE N blend_rest(u64 row, u64 col, N sum, N old) { return blend(row, col, sum, old); }
#endif

    // Four sums of one row, from a column that is a multiple of four.
    DEVICE void store_quad(u64 row, u64 col, Quad sums) {
        if (row >= rows_end() || col >= p.n) return;
#ifdef QUADS
        QUADS *const to = p.d.at<QUADS>(in_d, row, col);
        Pack<QUADS, 4> stored = {};
        if (uses_old_d()) stored = load<QUADS, 4>(to);
        Quad old, y;
        UNROLLED for (int j = 0; j < 4; j++) old.at[j] = stored.at[j].widen();
        bool is_done = true;
        if (p.extent == PLAIN) {
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] = of_sum * sums.at[j];
        } else if (p.extent == FUSED) {
            is_done = blend_quad(row, col, sums, old, y);
        } else {
            UNROLLED for (int j = 0; j < 4; j++) {
                y.at[j] = uses_sum ? of_sum * sums.at[j] : 0;
                if (uses_c) y.at[j] = multiply_add(of_c, old.at[j], y.at[j]);
            }
            is_done = are_tame && are_plain(y, sums, old);
            UNROLLED for (int j = 0; j < 4; j++) y.at[j] *= of_y;
        }
        if (!is_done) {
            y = old;
            ROLLED for (int j = 0; j < 4; j++) rotate(y, blend_rest(row, col + j, sums.at[0], y.at[0])),
                rotate(sums, 0);
        }
        UNROLLED for (int j = 0; j < 4; j++) stored.at[j] = QUADS::narrow(y.at[j]);
        store(to, stored);
#else
        ROLLED for (int j = 0; j < 4 && col + j < p.n; j++) store_one(row, col + j, sums.at[0]), rotate(sums, {});
#endif
    }
};

typedef OutputOf<Num> Output;

// Element `index` of D, counted entry by entry and row by row.
struct Place {
    u64 entry, row, col;

    DEVICE Place(const Params &p, u64 index) {
        // A 64-bit division costs as much as a tiny product.
        const bool fits = index >> 32 == 0;
        const u64 line = fits ? u32(index) / u32(p.n) : index / p.n;
        entry = fits ? u32(line) / u32(p.m) : line / p.m;
        row = u32(line) - u32(entry) * u32(p.m), col = u32(index) - u32(line) * u32(p.n);
#if BY_ROWS
        entry = entry == 0 ? group_of_row(p, row) : p.results;
#endif
    }
};
