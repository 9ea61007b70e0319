// The main loop that any family can take. Its first STAGES - 1 tiles are on their way when it starts.

// With no more tiles the stage ahead is free, so landing does no harm. Under a condition, AMD's compiler cannot tell
// that the last trip's loads have arrived, and waits between the next ones.
#ifdef __CUDACC_RTC__
constexpr bool LANDS_ALWAYS = false;
#else
constexpr bool LANDS_ALWAYS = true;
#endif

template <class A, class B>
DEVICE void turn_ring(A &a, B &b, A_STAGED *staged, int steps, int first_row, int first_col,
                      Sums (&sums)[DOWN][ACROSS]) {
    typedef typename A::Layout Left;
    typedef typename B::Layout Right;
    constexpr int STAGE = A::SIZE + B::SIZE;
    // Fragments are loaded one instruction's depth ahead, also across tiles, so the matrix cores need not
    // wait for shared memory after a barrier.
    Fragment left[DOWN], right[ACROSS];
    // RDNA 3's fragments are twice the usual size. Where both inputs' are gathered an element at a time, a
    // second set would spill.
    constexpr bool HAS_ROOM = A_ALONG_K || B_ALONG_K || sizeof left + sizeof right <= 128;
    // With one instruction to a tile, that instruction is all there is to hide the fetch behind.
    constexpr bool LOADS_FIRST = SLICE_K > MMA_K && HAS_ROOM;
    const int from = SLICES == 1 ? 0 : uniform(slice() * SLICE_K);
    const int in_a = A_ALONG_K ? from : from * Left::PITCH, in_b = A::SIZE + (B_ALONG_K ? from : from * Right::PITCH);
    const auto load_fragments = [&](int stage, int k, Fragment(&left)[DOWN], Fragment(&right)[ACROSS]) INLINED {
        const A_STAGED *const tile = staged + stage * STAGE;
        UNROLLED for (int r = 0; r < DOWN; r++) left[r] =
            Left::template fragment<false>(tile + in_a, first_row, 16 * r, k);
        UNROLLED for (int c = 0; c < ACROSS; c++) right[c] =
            Right::template fragment<true>(tile + in_b, first_col, 16 * c, k);
    };
    await_copies<STAGES - 2>();
    barrier(); // The first tile is whole.
    load_fragments(0, 0, left, right);

    ROLLED for (int step = 0, stage = 0; step < steps; step++) {
        A_STAGED *const ahead = staged + (stage == 0 ? STAGES - 1 : stage - 1) * STAGE;
        const bool more = step + STAGES - 1 < steps;
        UNROLLED for (int k = 0; k < SLICE_K; k += MMA_K) {
            // Not all at once, and early if they come through registers.
            if (more && k == 0) a.fetch(ahead);
            if (more && k == (SLICE_K > 2 * MMA_K && B::DIRECT ? MMA_K : 0)) b.fetch(ahead + A::SIZE);
            const bool is_last = k + MMA_K == SLICE_K;
            Fragment next_left[DOWN], next_right[ACROSS];
            const auto look_ahead = [&]() INLINED {
                if (is_last) {
                    close_copies();
                    if (more || LANDS_ALWAYS) a.land(ahead), b.land(ahead + A::SIZE);
                    await_copies<STAGES - 2>();
                    barrier(); // The next tile is whole, and this one is free.
                    stage = stage + 1 == STAGES ? 0 : stage + 1;
                }
                load_fragments(stage, is_last ? 0 : k + MMA_K, next_left, next_right);
            };
            if (LOADS_FIRST) look_ahead();
            UNROLLED for (int c = 0; c < ACROSS; c++) {
                UNROLLED for (int r = 0; r < DOWN; r++) multiply(left[r], right[c], sums[r][c]);
            }
            if (!LOADS_FIRST) look_ahead();
            UNROLLED for (int r = 0; r < DOWN; r++) left[r] = next_left[r];
            UNROLLED for (int c = 0; c < ACROSS; c++) right[c] = next_right[c];
        }
    }
}
