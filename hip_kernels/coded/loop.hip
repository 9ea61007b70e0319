// The main loop for codes. One tile is multiplied from shared memory while the next are on their way. Scales always
// come through registers, one tile ahead.

DEVICE void sum_products(const Params &p, const Tile &tile, const Stretch &stretch, int first_row, int first_col,
                         Sums (&sums)[DOWN][ACROSS]) {
    constexpr int STAGE = Left::BYTES + Right::BYTES, AHEAD = COPIES_DIRECTLY ? STAGES - 1 : 1;
    static_assert(STAGES * STAGE <= SHARED_BYTES, "the tiles fit");
    Left a(INPUT_A, stretch.a, tile.row, p.m, stretch.first);
    Right b(INPUT_B, stretch.b, tile.col, p.n, stretch.first);
    const int from = SLICES == 1 ? 0 : uniform(slice() * SLICE_K);
    const auto fetch_lines = [&](int stage, int left) INLINED {
        u8 *const lines = shared<u8>() + stage * STAGE;
        if (left > 0) b.fetch(lines + Left::BYTES, left), a.fetch(lines, left);
        close_copies();
    };
    const auto fetch_tables = [&](int left) INLINED {
        const u32 k = stretch.first + stretch.len - left;
        if (left > 0) b.table.fetch(k, left), a.table.fetch(k, left);
    };

    ROLLED for (int stage = 0; stage < AHEAD; stage++) fetch_lines(stage, stretch.len - stage * TILE_K);
    fetch_tables(stretch.len);
    ROLLED for (int left = stretch.len, stage = 0; left > 0;
                left -= TILE_K, stage = stage + 1 == STAGES ? 0 : stage + 1) {
        u8 *const lines = shared<u8>() + stage * STAGE;
        if (STAGES == 1) barrier(); // The last tile is free.
        b.land(lines + Left::BYTES), a.land(lines);
        fetch_tables(left - TILE_K);
        await_copies<AHEAD - 1>();
        barrier(); // This tile is whole, and the last one is free.
        fetch_lines(stage == 0 ? STAGES - 1 : stage - 1, left - AHEAD * TILE_K);
        Multiplier(lines, first_row, first_col, from, local_index() % u32(WAVE)).add_slice(left - from, sums);
    }
}
