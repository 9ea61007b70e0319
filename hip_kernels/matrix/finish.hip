// Takes a workgroup's sums through the epilogue to D. They pass through shared memory, 16 rows of a wave's at a time,
// to be stored in runs of four. Waves with the same share take its rows in turns, and add up their slices.

// A crew is the threads that hold sums, with the columns that they take at a time and their part of shared memory. One
// that IS_ALONE has that part to itself. No other workgroup multiplies while it stores, so it hurries.
struct WholeGroup {
    typedef Output Stores;
    static constexpr int COUNT = THREADS, COLS = SHARE_N, FIRST_BYTE = 0, END_BYTE = SHARED_BYTES;
    static constexpr bool IS_ALONE = false;
    static DEVICE void meet() { barrier(); }
    static DEVICE void meet_wave() { barrier(); }
};

template <class Crew = WholeGroup>
DEVICE void finish(const Params &p, const Tile &tile, int first_row, int first_col, const Sums (&sums)[DOWN][ACROSS]) {
    constexpr int COLS = Crew::COLS, PITCH = COLS + 8, FINISHED = Crew::COUNT / WAVE * 16 * PITCH;
    constexpr int ABREAST = COLS / 4 < WAVE ? COLS / 4 : WAVE, PIECES = SHARE_N / COLS;
    static_assert(Crew::FIRST_BYTE + FINISHED * sizeof(Num) + (TILE_M + TILE_N) * 16 <= Crew::END_BYTE,
                  "the sums and the table fit");
    const int wave = local_index() / WAVE, lane = local_index() % WAVE;
    Num *const scratch = reinterpret_cast<Num *>(shared<u8>() + Crew::FIRST_BYTE);
    Num *const finished = scratch + wave * 16 * PITCH;
    const Num *const of_share = scratch + member() / WAVE * 16 * PITCH;
    typename Crew::Stores output(p, tile.result);
    if (!Crew::IS_ALONE || p.extent == FUSED) Crew::meet();
#if DECODES
    Unbounded *const factors = reinterpret_cast<Unbounded *>(shared<u8>() + Crew::END_BYTE - RowFactors::BYTES);
    static_assert(Crew::FIRST_BYTE + FINISHED * sizeof(Num) + (TILE_M + TILE_N) * 16 + RowFactors::BYTES <=
                      Crew::END_BYTE,
                  "the factors fit too");
    if (RowFactors::are_present(p)) {
        if (Crew::IS_ALONE) Crew::meet();
        RowFactors::tabulate(p, tile, Crew::COUNT, factors);
        Crew::meet();
    }
#endif
#ifdef QUADS
    Output::Parts *const table = reinterpret_cast<Output::Parts *>(scratch + FINISHED);
    if (p.extent == FUSED) {
        ROLLED for (int i = local_index(); i < TILE_M + TILE_N; i += Crew::COUNT) {
            table[i] = output.parts(i < TILE_M, i < TILE_M ? tile.row + i : tile.col + i - TILE_M);
        }
        Crew::meet();
    }
#endif
    ROLLED for (int i = 0; i < DOWN * PIECES; i++) {
        if (i > 0 || Crew::IS_ALONE) Crew::meet_wave();
        UNROLLED for (int piece = 0; piece < DOWN * PIECES; piece++) {
            if (piece != i) continue;
            UNROLLED for (int c = 0; c < COLS / 16; c++) {
                const Sums &fragment = sums[piece / PIECES][piece % PIECES * (COLS / 16) + c];
                UNROLLED for (int s = 0; s < SUMS; s++) {
                    finished[sum_row(lane, s) * PITCH + 16 * c + sum_col(lane, s)] = fragment.at[s];
                }
            }
        }
        Crew::meet_wave();
        const int top = first_row + i / PIECES * 16, left = first_col + i % PIECES * COLS;
#if DECODES
        if (RowFactors::are_present(p)) {
            RowFactors::apply<COLS, PITCH>(factors, top, left, finished);
            Crew::meet_wave();
        }
#endif
        ROLLED for (int col = lane % ABREAST * 4; col < COLS; col += 4 * ABREAST) {
#ifdef QUADS
            if (p.extent == FUSED) {
                UNROLLED for (int j = 0; j < 4; j++) output.of_cols[j] = table[TILE_M + left + col + j];
            }
            if constexpr (Crew::IS_ALONE && SLICES == 1) {
                const int own = lane / ABREAST;
                const bool is_stored = output.template store_at_once<WAVE / ABREAST, PITCH>(
                    tile.row + top + own, tile.col + left + col, table + top + own, finished + own * PITCH + col);
                if (is_stored) continue;
            }
#endif
            ROLLED for (int row = (slice() * WAVE + lane) / ABREAST; row < 16; row += SLICES * WAVE / ABREAST) {
#ifdef QUADS
                if (p.extent == FUSED) output.of_row = table[top + row];
#endif
                const Quad *const run = reinterpret_cast<const Quad *>(of_share + row * PITCH + col);
                output.store_quad(tile.row + top + row, tile.col + left + col,
                                  sum_of_slices(run, TEAM / WAVE * 4 * PITCH));
            }
        }
    }
}
