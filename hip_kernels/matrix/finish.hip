// Takes a workgroup's sums through the epilogue to D, once its main loop has no more use for shared memory.

DEVICE void finish(const Params &p, const Tile &tile, int first_row, int first_col, const Sums (&sums)[DOWN][ACROSS]) {
    const int wave = local_index() / WAVE, lane = local_index() % WAVE;
    // Each row of fragments passes through the idle shared memory, to be stored in runs of four.
    constexpr int PITCH = SHARE_N + 8, FINISHED = THREADS / WAVE * 16 * PITCH;
    constexpr int ABREAST = SHARE_N / 4 < WAVE ? SHARE_N / 4 : WAVE;
    static_assert(FINISHED * sizeof(Num) + (TILE_M + TILE_N) * 16 <= SHARED_BYTES, "those and the table fit");
    Num *const finished = shared<Num>() + wave * 16 * PITCH;
    Output output(p, tile.result);
    barrier();
#ifdef QUADS
    Output::Parts *const table = reinterpret_cast<Output::Parts *>(shared<Num>() + FINISHED);
    ROLLED for (int i = local_index(); i < TILE_M + TILE_N; i += THREADS) {
        table[i] = output.parts(i < TILE_M, i < TILE_M ? tile.row + i : tile.col + i - TILE_M);
    }
#endif
    ROLLED for (int i = 0; i < DOWN; i++) {
        if (i > 0) barrier();
        UNROLLED for (int r = 0; r < DOWN; r++) {
            if (r != i) continue;
            UNROLLED for (int c = 0; c < ACROSS; c++) {
                UNROLLED for (int s = 0; s < SUMS; s++) {
                    finished[sum_row(lane, s) * PITCH + 16 * c + sum_col(lane, s)] = sums[r][c].at[s];
                }
            }
        }
        barrier();
        ROLLED for (int col = lane % ABREAST * 4; col < SHARE_N; col += 4 * ABREAST) {
#ifdef QUADS
            UNROLLED for (int j = 0; j < 4; j++) output.of_cols[j] = table[TILE_M + first_col + col + j];
#endif
            ROLLED for (int row = lane / ABREAST; row < 16; row += WAVE / ABREAST) {
#ifdef QUADS
                output.of_row = table[first_row + 16 * i + row];
#endif
                output.store_quad(tile.row + first_row + 16 * i + row, tile.col + first_col + col,
                                  load<Num, 4>(finished + row * PITCH + col));
            }
        }
    }
}
