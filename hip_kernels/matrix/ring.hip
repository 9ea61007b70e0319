// Inputs pass through a ring of STAGES tiles in shared memory. This starts the first STAGES - 1 on their way, and hands
// over to the loop. Edges are handled as in gemm_registers.hip.

DEVICE void sum_products(const Params &p, const Tile &tile, const Stretch &stretch, int first_row, int first_col,
                         Sums (&sums)[DOWN][ACROSS]) {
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
    turn_ring(a, b, staged, steps, first_row, first_col, sums);
}
