// The factors that a whole row of an input in a block format has: its tensor scale, and its one scale if the sums are
// integers. They are applied as the sums pass through shared memory in finish.hip.

#if DECODES
struct RowFactors {
    // Of the tile's rows, and then of its columns.
    static constexpr int BYTES = (TILE_M + TILE_N) * sizeof(Unbounded);

    static DEVICE bool are_present(const Params &p) { return INPUT_A.has_row_factors() || INPUT_B.has_row_factors(); }

    // By `count` threads.
    static DEVICE void tabulate(const Params &p, const Tile &tile, int count, Unbounded *table) {
        const Stretch stretch = stretch_of(p, tile.result);
        ROLLED for (int i = local_index(); i < TILE_M + TILE_N; i += count) {
            table[i] = i < TILE_M ? INPUT_A.row_factor(stretch.a, least(tile.row + i, p.m - 1))
                                  : INPUT_B.row_factor(stretch.b, least(tile.col + i - TILE_M, p.n - 1));
        }
    }

    // By one wave, on 16 rows of COLS sums from this row and column of the tile.
    template <int COLS, int PITCH> static DEVICE void apply(const Unbounded *table, int top, int left, Num *sums) {
        _Pragma("unroll 4") for (int i = local_index() % WAVE * 4; i < 16 * COLS; i += 4 * WAVE) {
            const int row = i / COLS, col = i % COLS;
            Quad run = load<Num, 4>(sums + row * PITCH + col);
            UNROLLED for (int j = 0; j < 4; j++) {
                const Unbounded of_row = table[top + row], of_col = table[TILE_M + left + col + j];
                // The quarter keeps a finite sum finite.
                const float mantissa = of_row.mantissa * of_col.mantissa * 0.25f;
                run.at[j] = bound(Unbounded{run.at[j] * mantissa, of_row.exponent + of_col.exponent + 2});
            }
            store(sums + row * PITCH + col, run);
        }
    }
};
#endif
