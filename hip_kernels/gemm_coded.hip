// D = epilogue(A B) where either input is in a block format, and k is made of whole runs of eight.
//
// Nothing is staged: a thread decodes a run of each of its rows and columns into registers, multiplies the codes, and
// then scales each run's sum. The threads that have the same share split k, and add their sums in a fixed order.

constexpr int ABREAST = TILE_N / 4;

typedef Pack<Sum, 4> Sums;
static_assert(SHARE_N == 4 && SLICE_K == 8 && THREADS * sizeof(Sums) <= SHARED_BYTES, "the sums fit");

DEVICE float run_sum(const Run &x, const Run &y) {
    float sum = x.values[0] * y.values[0];
    UNROLLED for (int j = 1; j < 8; j++) sum = multiply_add(x.values[j], y.values[j], sum);
    return sum;
}

KERNEL run(const Params p) {
    follow_last_launch();
    const Tile tile = tile_of(p);
    if (tile.result >= p.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const auto a = INPUT_A;
    const auto b = INPUT_B;
    const int local = local_index(), slice = local % SLICES;
    const u32 row = tile.row + local / SLICES / ABREAST * SHARE_M, col = tile.col + local / SLICES % ABREAST * 4;
    // The last row and column stand in for those past the edge, whose sums are never stored.
    const u32 last_row = p.m - 1, last_col = p.n - 1;
    Sums sums[SHARE_M] = {};
    ROLLED for (int k = 8 * slice; k < stretch.len; k += TILE_K) {
        Run y[4];
        UNROLLED for (int c = 0; c < 4; c++) y[c] = b.run(stretch.b, least(col + c, last_col), stretch.first + k);
        const bool are_usual =
            is_usual(y[0].scale) & is_usual(y[1].scale) & is_usual(y[2].scale) & is_usual(y[3].scale);
        UNROLLED for (int r = 0; r < SHARE_M; r++) {
            const Run x = a.run(stretch.a, least(row + r, last_row), stretch.first + k);
            Quad raw;
            UNROLLED for (int c = 0; c < 4; c++) raw.at[c] = run_sum(x, y[c]);
            Sum(&sum)[4] = sums[r].at;
            if (IS_EXACT) {
                UNROLLED for (int c = 0; c < 4; c++) sum[c] += Sum(raw.at[c]);
            } else if (are_usual & is_usual(x.scale)) {
                UNROLLED for (int c = 0; c < 4; c++) sum[c] =
                    multiply_add(raw.at[c], x.scale * y[c].scale, float(sum[c]));
            } else {
                UNROLLED for (int c = 0; c < 4; c++) sum[c] += scaled(raw.at[c], unbound(x.scale), unbound(y[c].scale));
            }
        }
    }

    // Slice r adds up row r of the share.
    Sums *const partial = shared<Sums>(), total = {};
    UNROLLED for (int r = 0; r < SHARE_M; r++) {
        partial[local] = sums[r];
        barrier();
        for (int i = 0; i < SLICES && slice == r; i++) {
            const Sums term = partial[local - slice + i];
            UNROLLED for (int c = 0; c < 4; c++) total.at[c] += term.at[c];
        }
        barrier();
    }
    if (slice >= SHARE_M) return;
    const Unbounded factor = a.row_factor(stretch.a, least(row + slice, last_row));
    Quad y;
    UNROLLED for (int c = 0; c < 4; c++) {
        y.at[c] = scaled(total.at[c], factor, b.row_factor(stretch.b, least(col + c, last_col)));
    }
    Output(p, tile.result).store_quad(row + slice, col, y);
}
