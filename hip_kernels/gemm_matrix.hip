// D = epilogue(A B) on matrix cores. A workgroup writes one tile of D, and each wave keeps its share
// as fragments of 16 by 16.
//
// Inputs pass through a ring of STAGES tiles in shared memory. Edges are handled as in gemm_registers.hip.

constexpr int DOWN = SHARE_M / 16, ACROSS = SHARE_N / 16;

KERNEL run(const Params p) {
    const Tile tile = tile_of(p);
    if (tile.result >= p.sizes.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const int steps = div_ceil(stretch.len, TILE_K), ragged = (steps - 1) * TILE_K;

    Stager<A_TYPE, A_STAGED, TILE_M, A_ALONG_K, A_WIDE> a(p.a, stretch.a, tile.row, p.sizes.m, stretch.first);
    Stager<B_TYPE, B_STAGED, TILE_N, B_ALONG_K, B_WIDE> b(p.b, stretch.b, tile.col, p.sizes.n, stretch.first);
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
    typedef decltype(a)::Layout Left;
    typedef decltype(b)::Layout Right;

#ifdef WGMMA
    static_assert(DOWN == 1 && STAGES > 2, "four waves share an instruction, and two tiles are in use at a time");
    release_tiles();
    barrier(); // The first tile is whole.
    A_STAGED *ahead = nullptr;
    ROLLED for (int step = 0; step < steps; step++) {
        const A_STAGED *const tile = staged + step % STAGES * STAGE;
        begin_products<Left, Right>(tile, first_row, tile + a.SIZE, sums[0]);
        if (ahead) a.land(ahead), b.land(ahead + a.SIZE);
        await_products<1>();
        await_copies<STAGES - 3>();
        release_tiles();
        barrier(); // The next tile is whole, and the last one is free.
        ahead = step + STAGES - 1 < steps ? staged + (step + STAGES - 1) % STAGES * STAGE : nullptr;
        if (ahead) a.fetch(ahead), b.fetch(ahead + a.SIZE);
        close_copies();
    }
    await_products<0>();
#else
    // Fragments are loaded one instruction's depth ahead, also across tiles, so the matrix cores need not
    // wait for shared memory after a barrier.
    Fragment left[DOWN], right[ACROSS];
    const auto load_fragments = [&](int stage, int k, Fragment(&left)[DOWN], Fragment(&right)[ACROSS]) INLINED {
        const A_STAGED *const tile = staged + stage * STAGE;
        UNROLLED for (int r = 0; r < DOWN; r++) left[r] = Left::template fragment<false>(tile, first_row, 16 * r, k);
        UNROLLED for (int c = 0; c < ACROSS; c++) right[c] =
            Right::template fragment<true>(tile + a.SIZE, first_col, 16 * c, k);
    };
    await_copies<STAGES - 2>();
    barrier(); // The first tile is whole.
    load_fragments(0, 0, left, right);

    ROLLED for (int step = 0, stage = 0; step < steps; step++) {
        A_STAGED *const ahead = staged + (stage == 0 ? STAGES - 1 : stage - 1) * STAGE;
        const bool more = step + STAGES - 1 < steps;
        UNROLLED for (int k = 0; k < TILE_K; k += MMA_K) {
            // Not all at once, and early if they come through registers.
            if (more && k == 0) a.fetch(ahead);
            if (more && k == (TILE_K > 2 * MMA_K && b.DIRECT ? MMA_K : 0)) b.fetch(ahead + a.SIZE);
            const bool is_last = k + MMA_K == TILE_K;
            Fragment next_left[DOWN], next_right[ACROSS];
            const auto look_ahead = [&]() INLINED {
                if (is_last) {
                    close_copies();
                    if (more) a.land(ahead), b.land(ahead + a.SIZE);
                    await_copies<STAGES - 2>();
                    barrier(); // The next tile is whole, and this one is free.
                    stage = stage + 1 == STAGES ? 0 : stage + 1;
                }
                load_fragments(stage, is_last ? 0 : k + MMA_K, next_left, next_right);
            };
            // With one instruction to a tile, that is all there is to hide the fetch behind.
            if (TILE_K > MMA_K) look_ahead();
            UNROLLED for (int c = 0; c < ACROSS; c++) {
                UNROLLED for (int r = 0; r < DOWN; r++) multiply(left[r], right[c], sums[r][c]);
            }
            if (TILE_K == MMA_K) look_ahead();
            UNROLLED for (int r = 0; r < DOWN; r++) left[r] = next_left[r];
            UNROLLED for (int c = 0; c < ACROSS; c++) right[c] = next_right[c];
        }
    }
#endif

    // Each row of fragments passes through the idle shared memory, to be stored in runs of four.
    constexpr int PITCH = SHARE_N + 8, FINISHED = THREADS / WAVE * 16 * PITCH;
    constexpr int ABREAST = SHARE_N / 4 < WAVE ? SHARE_N / 4 : WAVE;
    static_assert(FINISHED * sizeof(Num) + (TILE_M + TILE_N) * 16 <= SHARED_BYTES, "those and the table fit");
    Num *const finished = shared<Num>() + wave * 16 * PITCH;
    Output output(p.e, p.sizes, tile.result);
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
