// The epilogue as finish.hip gets it here. The matrix cores are idle while it runs, and only two waves share each
// scheduler, so the usual case takes many elements with no branch between them.

// `gated` for a finite x, which needs no clamps: the exponential and the reciprocal reach zero and infinity.
DEVICE float gated_finite(u64 activation, float x) {
    const auto [linear, cubic] = gate_factors<float>(activation).at;
    return quick_divide(x, 1 + exponential(-x * multiply_add(cubic * x, x, linear)));
}

struct HurriedOutput : Output {
    DEVICE HurriedOutput(const Params &p, u64 entry) : Output(p, entry) {}

    // One atomic for the wave, whose answer nobody waits for.
    DEVICE ~HurriedOutput() {
        if (!p.amax.start) return;
        const u32 of_wave = __reduce_max_sync(~0u, bit_cast<u32>(largest));
        if (local_index() % WAVE == 0) atomic_max(p.amax.at<u32>(own, 0, 0), of_wave);
        largest = 0;
    }

#ifdef QUADS
    // As `blend_quad` in place, for rows that have no C and whose parts are APART from each other.
    template <int APART, int LEN> DEVICE bool blend_rows(const Parts *of_first, Pack<Num, LEN> &y) {
        Parts of_rows[LEN / 4];
        UNROLLED for (int i = 0; i < LEN / 4; i++) of_rows[i] = of_first[i * APART];
        UNROLLED for (int j = 0; j < LEN; j++) {
            const Parts &row = of_rows[j / 4], &col = of_cols[j % 4];
            y.at[j] = multiply_add(row.of_sum * col.of_sum, y.at[j], row.bias + col.bias);
        }
        if (!(screen(y) > 0)) return false;
        if (p.activation == RELU) {
            UNROLLED for (Num &each : y.at) each = activate(RELU, each);
        } else if (p.activation) {
            UNROLLED for (Num &each : y.at) each = gated_finite(p.activation, each);
        }
        Num most = 0;
        UNROLLED for (int j = 0; j < LEN; j++) {
            most = fmaxf(most, absolute(y.at[j])), y.at[j] *= of_rows[j / 4].of_y * of_cols[j % 4].of_y;
        }
        largest = larger(largest, most);
        return true;
    }

    // A lane's runs of four among 16 rows, unless any needs `store_quad`. They are APART rows from each other.
    template <int APART, int PITCH>
    DEVICE bool store_at_once(u64 row, u64 col, const Parts *of_first, const Num *sums) {
        constexpr int ROWS = 16 / APART;
        if (row + 16 - APART >= rows_end() || col >= p.n || uses_c || !uses_sum) return false;
        Pack<Quad, ROWS> quads;
        UNROLLED for (int i = 0; i < ROWS; i++) quads.at[i] = load<Num, 4>(sums + i * APART * PITCH);
        auto y = bit_cast<Pack<Num, 4 * ROWS>>(quads);
        if (p.extent == FUSED) {
            if (!blend_rows<APART>(of_first, y)) return false;
        } else {
            // One real product is rounded once, whatever its size.
            if (!are_tame || of_y != 1) return false;
            UNROLLED for (Num &each : y.at) each *= of_sum;
        }
        QUADS *const to = p.d.at<QUADS>(in_d, row, col);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            Pack<QUADS, 4> stored;
            UNROLLED for (int j = 0; j < 4; j++) stored.at[j] = QUADS::narrow(y.at[4 * i + j]);
            store(to + i * APART * p.d.row, stored);
        }
        return true;
    }
#endif
};

// The crew of finish.hip. It stores a tile while the ring fills for the next, so it has shared memory of its own.
struct Multipliers {
    typedef HurriedOutput Stores;
    static constexpr int COUNT = MULTIPLIERS, COLS = SHARE_N < 32 ? SHARE_N : 32;
    static constexpr int FIRST_BYTE = STAGES * STAGE_BYTES, END_BYTE = SCALES_START;
    static constexpr bool IS_ALONE = true;
    static DEVICE void meet() { asm volatile("bar.sync 1, %0;" ::"n"(COUNT) : "memory"); }
    static DEVICE void meet_wave() { SLICES == 1 ? __syncwarp() : meet(); }
};

// Brings the tile's scales and bias into the nearest cache while it is multiplied. Each would otherwise stall the
// epilogue in turn.
DEVICE void prefetch_terms(const Params &p, const Tile &tile) {
    if (p.extent == PLAIN) return;
    const u64 row = least(tile.row + local_index() % TILE_M, p.m - 1);
    const u64 col = least(tile.col + local_index() % TILE_N, p.n - 1);
    const auto prefetch = [&](const Matrix &term, int size) {
        const u8 *const start = static_cast<u8 *>(term.start), *const own = term.at<u8>(tile.result, row, col);
        if (start) asm volatile("prefetch.global.L1 [%0];" ::"l"(start + (own - start) * size));
    };
    UNROLLED for (const Factor &factor : p.factors) prefetch(factor.m, sizeof(Num));
    with_kind<Num>(p.bias.kind, [&](auto element) { prefetch(p.bias, sizeof element); });
}
