// Adds the sums of 128 steps of k to a wave's own, 128 columns at a time. For block FP8 they are scaled first.

#if DECODES
struct Promotion {
    static constexpr int HALVES = TILE_N / 128;

    // Of a lane's two rows, and of each 128 columns. They are fetched one block ahead.
    const Blocks<InputA, 2> rows;
    const Blocks<InputB, HALVES> cols;
    Blocks<InputA, 2>::Column next_rows;
    Blocks<InputB, HALVES>::Column next_cols;
    float of_rows[2], of_cols[HALVES];
    u32 k, last;

    DEVICE Promotion(const Params &p, const Share &share, const Stretch &stretch)
        : rows(INPUT_A, stretch.a, spaced<2, 8>(share.tile.row + share.row + local_index() % WAVE / 4, p.m).at),
          cols(INPUT_B, stretch.b, spaced<HALVES, 128>(share.tile.col, p.n).at), k(stretch.first / 128 * 128),
          last(stretch.first + stretch.len - 1) {
        fetch();
    }

    DEVICE void fetch() {
        next_rows = rows.fetch(rows.input.block_col(least(k, last))), next_cols = cols.fetch(least(k, last) / 128);
        k += 128;
    }

    // Before each block's sums are added.
    DEVICE void advance() {
        const auto left = rows.open(next_rows);
        const auto right = cols.open(next_cols);
        UNROLLED for (int i = 0; i < 2; i++) of_rows[i] = left.at[i].scale;
        UNROLLED for (int i = 0; i < HALVES; i++) of_cols[i] = right.at[i].scale;
        fetch();
    }

    DEVICE void add(int half, Sums (&parts)[8], Sums *sums) const {
        float factors[2] = {of_rows[0] * of_cols[half], of_rows[1] * of_cols[half]};
        if (!wave_all(is_usual(of_rows[0]) & is_usual(of_rows[1]) & is_usual(of_cols[half]))) {
            const Split left[2] = {Split(of_rows[0]), Split(of_rows[1])}, right(of_cols[half]);
            UNROLLED for (int i = 0; i < 8 * SUMS; i++) parts[i / SUMS].at[i % SUMS] *=
                left[i / 2 % 2].root * right.root;
            UNROLLED for (int i = 0; i < 2; i++) factors[i] = left[i].rest * right.rest;
        }
        UNROLLED for (int i = 0; i < 8 * SUMS; i++) {
            auto &sum = sums[i / SUMS].at[i % SUMS];
            sum = multiply_add(float(parts[i / SUMS].at[i % SUMS]), factors[i / 2 % 2], float(sum));
        }
    }
};
#else
struct Promotion {
    DEVICE Promotion(const Params &, const Share &, const Stretch &) {}
    DEVICE void advance() {}

    DEVICE void add(int, const Sums (&parts)[8], Sums *sums) const {
        UNROLLED for (int i = 0; i < 8 * SUMS; i++) sums[i / SUMS].at[i % SUMS] += parts[i / SUMS].at[i % SUMS];
    }
};
#endif
