// D = epilogue(A B) by plain multiply-adds, for any target. A workgroup writes one tile of D, and each
// thread keeps its share in registers.
//
// Both inputs are staged k-major in double-buffered shared memory, as vectors of four rows. The ragged
// end of k must be zeroed, so it is taken first and the main loop tests nothing.

constexpr int QUADS_DOWN = SHARE_M / 4, QUADS_ACROSS = SHARE_N / 4;

// A team stages its own slice, and a thread runs of four elements, the way round they lie in memory.
template <class Input, int SIDE, bool ALONG_K, bool WIDE, int PADDED> struct Stager {
    // In vectors.
    static constexpr int PITCH = PADDED / 4, SIZE = TILE_K * PITCH;
    static constexpr int PIECES = (ALONG_K ? SLICE_K : SIDE) / 4, SWEEP = TEAM / PIECES,
                         SWEEPS = SLICE_K * SIDE / 4 / TEAM;
    static_assert(SWEEPS * TEAM * 4 == SLICE_K * SIDE, "every thread stages the same number of runs");
    // Rows and steps of k from one sweep to the next.
    static constexpr int ROWS = ALONG_K ? SWEEP : 0, STEPS = ALONG_K ? 0 : SWEEP;

    Cursor<Input, ALONG_K, WIDE> cursor;
    bool conj;
    Pack<Input, 4> next[SWEEPS];

    static DEVICE int row() { return ALONG_K ? member() / PIECES : member() % PIECES * 4; }
    static DEVICE int k() { return slice() * SLICE_K + (ALONG_K ? member() % PIECES * 4 : member() / PIECES); }

    DEVICE Stager(const Matrix &matrix, u64 entry, u64 origin, u64 rows, u64 first)
        : cursor(matrix, entry, origin, rows, row(), first + k()), conj(matrix.conj) {}

    template <bool RAGGED> DEVICE void fetch(int first = 0, int end = 0) {
        UNROLLED for (int i = 0; i < SWEEPS; i++)
            cursor.template read<RAGGED>(next[i], i * ROWS, first + i * STEPS, end - k());
        if (!RAGGED) cursor.advance();
    }

    DEVICE void land(Quad *tile) const {
        Num *const corner = reinterpret_cast<Num *>(tile) + (k() * PITCH * 4 + row());
        UNROLLED for (int i = 0; i < SWEEPS; i++) {
            Num *const to = corner + (i * STEPS * PITCH * 4 + i * ROWS);
            Quad run;
            UNROLLED for (int j = 0; j < 4; j++) run.at[j] = conjugated(next[i].at[j].widen(), conj);
            if constexpr (ALONG_K) {
                UNROLLED for (int j = 0; j < 4; j++) to[j * PITCH * 4] = run.at[j];
            } else {
                *reinterpret_cast<Quad *>(to) = run;
            }
        }
    }
};

// Sums are held with neighbours swapped. Vectors take aligned registers, so a sum and the factor from B
// then lie in different register banks.
DEVICE constexpr int swapped(int lane) { return lane ^ 1; }

KERNEL run(const Params p) {
    follow_last_launch();
    const Tile tile = tile_of(p);
    if (tile.result >= p.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const int steps = div_ceil(stretch.len, TILE_K), ragged = (steps - 1) * TILE_K, local = local_index();

    Stager<A_TYPE, TILE_M, A_ALONG_K, A_WIDE, A_PITCH> a(p.a, stretch.a, tile.row, p.m, stretch.first);
    Stager<B_TYPE, TILE_N, B_ALONG_K, B_WIDE, B_PITCH> b(p.b, stretch.b, tile.col, p.n, stretch.first);
    constexpr int STAGE = a.SIZE + b.SIZE;
    static_assert(2 * STAGE * sizeof(Quad) <= SHARED_BYTES, "both stages fit");
    Quad *const staged = shared<Quad>();

    a.fetch<true>(ragged, stretch.len), b.fetch<true>(ragged, stretch.len);
    a.land(staged), b.land(staged + a.SIZE);
    barrier();

    // Each 32 threads form a 4 by 8 patch, whose reads of one step of k are broadcasts.
    constexpr int PATCHES_ACROSS = TILE_N / (8 * SHARE_N);
    const int first_row = member() / 32 / PATCHES_ACROSS * SHARE_M + local % 32 / 8;
    const int first_col = member() / 32 % PATCHES_ACROSS * 2 * SHARE_N + local % 8;
    const int in_a = slice() * SLICE_K * a.PITCH + first_row, in_b = a.SIZE + slice() * SLICE_K * b.PITCH + first_col;
    Quad sums[SHARE_M][QUADS_ACROSS] = {};

    ROLLED for (int step = 1, stage = 0; step <= steps; step++) {
        if (step < steps) a.fetch<false>(), b.fetch<false>();
        UNROLLED for (int k = 0; k < SLICE_K; k++) {
            // A little early, so that the stores are done by the time the barrier asks for them.
            if (k == SLICE_K - 2) a.land(staged + STAGE - stage), b.land(staged + STAGE - stage + a.SIZE);
            Quad left[QUADS_DOWN], right[QUADS_ACROSS];
            UNROLLED for (int q = 0; q < QUADS_DOWN; q++) left[q] = staged[stage + in_a + k * a.PITCH + 4 * q];
            UNROLLED for (int c = 0; c < QUADS_ACROSS; c++) right[c] = staged[stage + in_b + k * b.PITCH + 8 * c];
            UNROLLED for (int r = 0; r < SHARE_M; r++) {
                UNROLLED for (int i = 0; i < SHARE_N; i++) {
                    // Back and forth, so that each multiply-add shares a factor with the one before.
                    const int j = r % 2 ? SHARE_N - 1 - i : i;
                    Num &sum = sums[r][j / 4].at[swapped(j % 4)];
                    sum = multiply_add(left[r / 4].at[r % 4], right[j / 4].at[j % 4], sum);
                }
            }
        }
        stage = STAGE - stage;
        barrier(); // The next tile is whole, and this one is free.
    }

    // Registers cannot be indexed, so four rows at a time pass through this thread's own part of the
    // idle shared memory. The epilogue is then compiled once, not once for each sum. The rows that are
    // left move up, which frees their registers. The teams take those vectors in turns, and add up their slices.
    static_assert(4 * QUADS_ACROSS * THREADS <= 2 * STAGE, "four rows of every share fit");
    Output output(p, tile.result);
    ROLLED for (int q = 0; q < QUADS_DOWN; q++) {
        UNROLLED for (int r = 0; r < SHARE_M; r++) {
            UNROLLED for (int c = 0; c < QUADS_ACROSS; c++) {
                (r < 4 ? staged[local + (r * QUADS_ACROSS + c) * THREADS] : sums[r - 4][c]) = sums[r][c];
            }
        }
        if (SLICES > 1) barrier();
        ROLLED for (int i = slice(); i < 4 * QUADS_ACROSS; i += SLICES) {
            const int row = (first_row + 4 * q) * 4 + i / QUADS_ACROSS, col = (first_col + i % QUADS_ACROSS * 8) * 4;
            const Quad held = sum_of_slices(staged + member() + i * THREADS, TEAM);
            Quad run;
            UNROLLED for (int j = 0; j < 4; j++) run.at[j] = held.at[swapped(j)];
            output.store_quad(tile.row + row, tile.col + col, run);
        }
        if (SLICES > 1 && q + 1 < QUADS_DOWN) barrier();
    }
}
