// Adds the sums of 128 steps of k to a wave's own, 128 columns at a time. For block FP8 they are scaled first.

#if DECODES
constexpr int HALVES = TILE_N / 128;

// The fetching wave puts a block's scales beside its last stage: those of the rows, and then of each 128 columns. The
// multiplying waves have neither the registers to load them nor the time to wait for them.
struct ScaleFeed {
    static constexpr int ROWS = TILE_M / WAVE;

    const Blocks<InputA, ROWS> rows;
    const Blocks<InputB, 1> cols;
    Blocks<InputA, ROWS>::Column next_rows;
    Blocks<InputB, 1>::Column next_cols;
    const u32 last;

    static DEVICE int lane() { return local_index() % WAVE; }

    DEVICE ScaleFeed(const Params &p, const Tile &tile, const Stretch &stretch)
        : rows(INPUT_A, stretch.a, spaced<ROWS, WAVE>(tile.row + lane(), p.m).at),
          cols(INPUT_B, stretch.b, spaced<1>(tile.col + lane() % HALVES * 128, p.n).at),
          last(stretch.first + stretch.len - 1) {
        fetch(stretch.first);
    }

    DEVICE void fetch(u32 k) { next_rows = rows.fetch(rows.input.block_col(k)), next_cols = cols.fetch(k / 128); }

    // For the stage that ends at step `end`.
    DEVICE void land(u32 end, float *scales) {
        if (end % 128 != 0 && end <= last) return;
        const auto opened = rows.open(next_rows);
        UNROLLED for (int i = 0; i < ROWS; i++) scales[lane() + WAVE * i] = opened.at[i].scale;
        if (lane() < HALVES) scales[TILE_M + lane()] = cols.open(next_cols).at[0].scale;
        fetch(least(end, last));
    }
};

// For the 16 rows from `row`, and one `half` of the columns.
struct Promotion {
    float of_rows[2], of_cols;

    DEVICE Promotion(const float *scales, int row, int half) : of_cols(scales[TILE_M + half]) {
        UNROLLED for (int i = 0; i < 2; i++) of_rows[i] = scales[row + sum_row(local_index() % WAVE, 2 * i)];
    }

    DEVICE void add(Sums (&parts)[8], Sums *sums) const {
        float factors[2] = {of_rows[0] * of_cols, of_rows[1] * of_cols};
        if (!wave_all(is_usual(of_rows[0]) & is_usual(of_rows[1]) & is_usual(of_cols))) {
            const Split left[2] = {Split(of_rows[0]), Split(of_rows[1])}, right(of_cols);
            UNROLLED for (int i = 0; i < 8 * SUMS; i++) parts[i / SUMS].at[i % SUMS] *=
                left[i / 2 % 2].root * right.root;
            UNROLLED for (int i = 0; i < 2; i++) factors[i] = left[i].rest * right.rest;
        }
        UNROLLED for (int i = 0; i < 8 * SUMS; i++) {
            auto &sum = sums[i / SUMS].at[i % SUMS];
            sum = multiply_add(parts[i / SUMS].at[i % SUMS], factors[i / 2 % 2], sum);
        }
    }
};
#else
struct Promotion {
    DEVICE Promotion(const float *, int, int) {}

    DEVICE void add(const Sums (&parts)[8], Sums *sums) const {
        UNROLLED for (int i = 0; i < 8 * SUMS; i++) sums[i / SUMS].at[i % SUMS] += parts[i / SUMS].at[i % SUMS];
    }
};
#endif
