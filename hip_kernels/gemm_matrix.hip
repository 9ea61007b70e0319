// D = epilogue(A B) on matrix cores. A workgroup writes one tile of D, and each wave keeps its share
// as fragments of 16 by 16.
//
// Each input is staged the way round it lies in memory, in pieces of up to 16 bytes, through a ring of
// STAGES tiles. FP8 that the instruction does not take is decoded as it lands. Edges are handled as in gemm_registers.hip.

constexpr int PIECE = STAGED_SIZE > 2 || HAS_DIRECT_COPIES ? 16 / STAGED_SIZE : 8;
constexpr int DOWN = SHARE_M / 16, ACROSS = SHARE_N / 16;

template <class Input, class Staged, int SIDE, bool ALONG_K, bool WIDE> struct Stager {
    static constexpr int LINES = ALONG_K ? SIDE : TILE_K, PIECES = (ALONG_K ? TILE_K : SIDE) / PIECE;
    // 16 bytes of padding spread a fragment's lines over the banks.
    static constexpr int PITCH = PIECES * PIECE + 16 / STAGED_SIZE, SIZE = LINES * PITCH;
    static constexpr int SWEEP = THREADS / PIECES, SWEEPS = LINES / SWEEP;
    static constexpr bool DIRECT = WIDE && HAS_DIRECT_COPIES && SAME<Input, Staged>;
    static_assert(SWEEPS * SWEEP == LINES, "every thread stages the same number of pieces");

    // Rows and steps of k from one sweep to the next.
    static constexpr int ROWS = ALONG_K ? SWEEP : 0, STEPS = ALONG_K ? 0 : SWEEP;

    Cursor<Input, ALONG_K, WIDE> cursor;
    // As words: as narrow elements, each would take a register of its own.
    typedef Pack<u32, PIECE * sizeof(Input) / 4> Words;
    Words next[SWEEPS];

    static DEVICE int line() { return local_index() / PIECES; }
    static DEVICE int piece() { return local_index() % PIECES * PIECE; }
    static DEVICE int k() { return ALONG_K ? piece() : line(); }
    static DEVICE Staged *slot(A_STAGED *tile, int i) { return reinterpret_cast<Staged *>(tile) + (line() * PITCH + piece()) + i * SWEEP * PITCH; }

    DEVICE Stager(const Matrix &matrix, u64 entry, u64 origin, u64 rows, u64 first)
        : cursor(matrix, entry, origin, rows, ALONG_K ? line() : piece(), first + k()) {}

    template <bool RAGGED> DEVICE void read(int i, int first, int end) {
        if constexpr (WIDE && !RAGGED) {
            if (i * ROWS < cursor.rows_left) next[i] = *reinterpret_cast<const Words *>(cursor.address(i * ROWS, i * STEPS));
        } else {
            Pack<Input, PIECE> piece = {};
            cursor.template read<RAGGED>(piece, i * ROWS, first + i * STEPS, end);
            next[i] = bit_cast<Words>(piece);
        }
    }

    DEVICE void put(A_STAGED *tile, int i) const { store(slot(tile, i), decoded<Staged>(bit_cast<Pack<Input, PIECE>>(next[i]))); }

    DEVICE void stage_ragged(A_STAGED *tile, int first, int end) {
        UNROLLED for (int i = 0; i < SWEEPS; i++) read<true>(i, first, end - k());
        UNROLLED for (int i = 0; i < SWEEPS; i++) put(tile, i);
    }

    // Starts the next whole tile on its way: into shared memory, or into registers until `land`.
    DEVICE void fetch(A_STAGED *tile) {
        UNROLLED for (int i = 0; i < SWEEPS; i++) {
            if constexpr (DIRECT) {
                begin_copy(slot(tile, i), cursor.address(i * ROWS, i * STEPS), i * ROWS < cursor.rows_left);
            } else {
                read<false>(i, 0, 0);
            }
        }
        cursor.advance();
    }

    DEVICE void land(A_STAGED *tile) const {
        if constexpr (!DIRECT) {
            UNROLLED for (int i = 0; i < SWEEPS; i++) put(tile, i);
        }
    }

    // The fragment `row` rows and `k` steps into the share that starts at row `first`.
    template <bool RIGHT> static DEVICE Fragment fragment(const A_STAGED *tile, int first, int row, int k) {
        return load_fragment<RIGHT, ALONG_K, PITCH>(tile + (ALONG_K ? first * PITCH : first), ALONG_K ? row * PITCH + k : k * PITCH + row);
    }
};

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

    a.stage_ragged(staged, ragged, stretch.len);
    b.stage_ragged(staged + a.SIZE, ragged, stretch.len);
    ROLLED for (int step = 1; step < STAGES - 1; step++) {
        A_STAGED *const ahead = staged + step * STAGE;
        if (step < steps) {
            a.fetch(ahead), b.fetch(ahead + a.SIZE);
            a.land(ahead), b.land(ahead + a.SIZE);
        }
        close_copies();
    }

    const int wave = local_index() / WAVE, lane = local_index() % WAVE;
    const int first_row = wave / (TILE_N / SHARE_N) * SHARE_M, first_col = wave % (TILE_N / SHARE_N) * SHARE_N;
    Sums sums[DOWN][ACROSS] = {};

    // Fragments are loaded one instruction's depth ahead, also across tiles, so the matrix cores need not
    // wait for shared memory after a barrier.
    Fragment left[DOWN], right[ACROSS];
    const auto load_fragments = [&](int stage, int k, Fragment(&left)[DOWN], Fragment(&right)[ACROSS]) INLINED {
        const A_STAGED *const tile = staged + stage * STAGE;
        UNROLLED for (int r = 0; r < DOWN; r++) left[r] = a.template fragment<false>(tile, first_row, 16 * r, k);
        UNROLLED for (int c = 0; c < ACROSS; c++) right[c] = b.template fragment<true>(tile + a.SIZE, first_col, 16 * c, k);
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

    // Each row of fragments passes through the idle shared memory, to be stored in runs of four.
    constexpr int PITCH = SHARE_N + 8;
    static_assert(THREADS / WAVE * 16 * PITCH * sizeof(Num) <= SHARED_BYTES, "a row of fragments fits");
    Num *const finished = shared<Num>() + wave * 16 * PITCH;
    Output output(p.e, p.sizes, tile.result);
    ROLLED for (int i = 0; i < DOWN; i++) {
        barrier();
        UNROLLED for (int r = 0; r < DOWN; r++) {
            if (r != i) continue;
            UNROLLED for (int c = 0; c < ACROSS; c++) {
                UNROLLED for (int s = 0; s < SUMS; s++) {
                    finished[sum_row(lane, s) * PITCH + 16 * c + sum_col(lane, s)] = sums[r][c].at[s];
                }
            }
        }
        barrier();
        ROLLED for (int quad = lane; quad < 4 * SHARE_N; quad += WAVE) {
            const int row = quad / (SHARE_N / 4), col = quad % (SHARE_N / 4) * 4;
            output.store_quad(tile.row + first_row + 16 * i + row, tile.col + first_col + col,
                              load<Num, 4>(finished + row * PITCH + col));
        }
    }
}
