// D = epilogue(A B) on matrix cores. A workgroup writes one tile of D, and each wave keeps its share
// as fragments of 16 by 16.
//
// Inputs pass through a ring of STAGES tiles in shared memory. Edges are handled as in gemm_registers.hip.
// The files in matrix/ have each family's instruction, stager and main loop.

KERNEL run(const Params p) {
    const Tile tile = tile_of(p);
    if (tile.result >= p.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const int steps = div_ceil(stretch.len, TILE_K), ragged = (steps - 1) * TILE_K;

    Stager<A_TYPE, A_STAGED, TILE_M, A_ALONG_K, A_WIDE, A_PITCH> a(p.a, stretch.a, tile.row, p.m, stretch.first);
    Stager<B_TYPE, B_STAGED, TILE_N, B_ALONG_K, B_WIDE, B_PITCH> b(p.b, stretch.b, tile.col, p.n, stretch.first);
    constexpr int STAGE = a.SIZE + b.SIZE;
    static_assert(STAGES * STAGE * STAGED_SIZE <= SHARED_BYTES, "the ring fits");
    A_STAGED *const staged = shared<A_STAGED>();

    a.fetch_ragged(staged, ragged, stretch.len);
    b.fetch_ragged(staged + a.SIZE, ragged, stretch.len);
    ROLLED for (int step = 1; step < STAGES - 1; step++) {
        A_STAGED *const ahead = staged + step * STAGE;
        if (step < steps) {
            a.fetch(ahead), b.fetch(ahead + a.SIZE);
            a.land(ahead), b.land(ahead + a.SIZE);
        }
        close_copies();
    }
    a.land_ragged(staged), b.land_ragged(staged + a.SIZE);

    const int wave = local_index() / WAVE, lane = local_index() % WAVE;
    const int first_row = wave / (TILE_N / SHARE_N) * SHARE_M, first_col = wave % (TILE_N / SHARE_N) * SHARE_N;
    Sums sums[DOWN][ACROSS] = {};
    sum_products(a, b, staged, steps, first_row, first_col, sums);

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
