// A stretch of k in AMD's large tiles. The pipeline takes the whole tiles of inputs that are aligned and in reach. A
// plain loop takes what is left: the pipeline's last tile and a ragged one, or else all of them.

DEVICE void multiply_stage(int stage, int first_row, int first_col, Sums (&sums)[DOWN][ACROSS]) {
    ROLLED for (int strip = 0; strip < STRIPS; strip++) {
        Strip right[ACROSS];
        UNROLLED for (int c = 0; c < ACROSS; c++) right[c] = read_strip(stage, first_col, TILE_M + 16 * c, strip);
        UNROLLED for (int r = 0; r < DOWN; r++) {
            const Strip left = read_strip(stage, first_row, 16 * r, strip);
            UNROLLED for (int f = 0; f < FRAGMENTS; f++) {
                UNROLLED for (int c = 0; c < ACROSS; c++) multiply(left.at[f], right[c].at[f], sums[r][c]);
            }
        }
    }
}

DEVICE void sum_products(const Params &p, const Tile &tile, const Stretch &stretch, int first_row, int first_col,
                         Sums (&sums)[DOWN][ACROSS]) {
    const Panel left = {p.a, uniform(stretch.a), tile.row, p.m, uniform(stretch.first)};
    const Panel right = {p.b, uniform(stretch.b), tile.col, p.n, left.first};
    const int len = uniform(stretch.len);
    int landed = 0, stage = 0;
    if constexpr (A_WIDE && B_WIDE) {
        if (LeftFeed::is_in_reach(p.a) && RightFeed::is_in_reach(p.b) && len >= 2 * DEPTH) {
            LeftFeed a;
            RightFeed b;
            a.aim(left), b.aim(right);
            landed = len / DEPTH, stage = Pipeline{a, b, first_row, first_col}.run(landed, sums);
        }
    }
    // This loop always has a trip, and the compiler is not told how it follows from the branch above. Given a way
    // around the loop, it would keep two copies of the sums.
    landed = uniform(opaque(landed));
    int next = most(landed - 1, 0);
    ROLLED do {
        if (next >= landed) {
            LeftFeed a;
            RightFeed b;
            a.gather(left, next, len), b.gather(right, next, len);
            shared_barrier(); // The stage is free.
            a.land_all(stage), b.land_all(stage);
            shared_barrier(); // The gathered tile has landed.
        }
        multiply_stage(stage, first_row, first_col, sums);
    }
    while (next++ < (len - 1) / DEPTH);
}
