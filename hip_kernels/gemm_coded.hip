// D = epilogue(A B) where either input is in a block format, and k is made of whole chunks of SHARE_K steps.
//
// Nothing is staged: a thread decodes a chunk of each of its rows and columns into registers, multiplies the codes, and
// then scales each block's sum. The threads that have the same share split k, and add their sums in a fixed order.

constexpr int ABREAST = TILE_N / 4;

// This many neighbouring threads have the same share. Together they load a whole line of the cache from each row.
constexpr int TOGETHER = SHARE_K > 8 ? 8 : SLICES;

// The steps that have one scale in both inputs.
constexpr int SPAN = !A_SPAN || (B_SPAN && B_SPAN < A_SPAN) ? B_SPAN : A_SPAN;

typedef Pack<Sum, 4> Sums;
static_assert(SHARE_N == 4 && SLICE_K == SHARE_K && THREADS * sizeof(Sums) <= SHARED_BYTES, "the sums fit");

DEVICE void add_scaled(Sums &sums, const Quad &raw, float of_row, const Quad &of_cols) {
    bool are_usual = is_usual(of_row);
    UNROLLED for (const float scale : of_cols.at) are_usual &= is_usual(scale);
    // One scale alone cannot leave the range on the way.
    if (IS_EXACT) {
        UNROLLED for (int c = 0; c < 4; c++) sums.at[c] += Sum(raw.at[c]);
    } else if (!A_SPAN || !B_SPAN || are_usual) {
        UNROLLED for (int c = 0; c < 4; c++) sums.at[c] =
            multiply_add(raw.at[c], of_row * of_cols.at[c], float(sums.at[c]));
    } else {
        UNROLLED for (int c = 0; c < 4; c++) sums.at[c] += scaled(raw.at[c], unbound(of_row), unbound(of_cols.at[c]));
    }
}

KERNEL run(const Params p) {
    follow_last_launch();
    const Tile tile = tile_of(p);
    if (tile.result >= p.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const auto a = INPUT_A;
    const auto b = INPUT_B;
    const int share = local_index() / TOGETHER % TEAM;
    const int slice = local_index() / TOGETHER / TEAM * TOGETHER + local_index() % TOGETHER,
              local = share * SLICES + slice;
    const u32 row = tile.row + share / ABREAST * SHARE_M, col = tile.col + share % ABREAST * 4;
    // The last row and column stand in for those past the edge, whose sums are never stored.
    const u32 last_row = p.m - 1, last_col = p.n - 1;
    Sums sums[SHARE_M] = {};
    InputA::Chunks<SHARE_M, SHARE_K> x(a, stretch.a, spaced<SHARE_M>(row, p.m).at);
    InputB::Chunks<4, SHARE_K> y(b, stretch.b, spaced<4>(col, p.n).at);
    ROLLED for (int k = SHARE_K * slice; k < stretch.len; k += TILE_K) {
        y.fetch(stretch.first + k), x.fetch(stretch.first + k);
        UNROLLED for (int block = 0; block < SHARE_K; block += SPAN) {
            x.open(block), y.open(block);
            Quad raw[SHARE_M] = {};
            UNROLLED for (int step = block; step < block + SPAN; step += 8) {
                const Run right[4] = {y.run(0, step), y.run(1, step), y.run(2, step), y.run(3, step)};
                UNROLLED for (int r = 0; r < SHARE_M; r++) {
                    const Run left = x.run(r, step);
                    UNROLLED for (int i = 0; i < 32; i++) {
                        raw[r].at[i % 4] = multiply_add(left.at[i / 4], right[i % 4].at[i / 4], raw[r].at[i % 4]);
                    }
                }
            }
            const Quad of_cols = {{y.scale(0), y.scale(1), y.scale(2), y.scale(3)}};
            UNROLLED for (int r = 0; r < SHARE_M; r++) add_scaled(sums[r], raw[r], x.scale(r), of_cols);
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
    Quad whole;
    UNROLLED for (int c = 0; c < 4; c++) {
        whole.at[c] = scaled(total.at[c], factor, b.row_factor(stretch.b, least(col + c, last_col)));
    }
    Output(p, tile.result).store_quad(row + slice, col, whole);
}
