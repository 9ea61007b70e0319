// The wave that fills the ring. One thread starts the copies, and the others are needed only for scales.

constexpr int FETCHERS = SCALES ? WAVE : 1;

// An input that is the same for every entry is mapped as one entry.
DEVICE void begin_stage(const Params &p, const TensorMap (&maps)[2], const Tile &tile, const Stretch &stretch, int k,
                        const Turn &turn) {
    const int in_a = p.a.batch ? stretch.a : 0, in_b = p.b.batch ? stretch.b : 0;
    turn.landed().announce(A_BYTES + B_BYTES);
    UNROLLED for (int nth = 0; nth < A_DEEP; nth++) {
        UNROLLED for (int row = 0; row < TILE_M; row += 64) {
            begin_box<A_ALONG_K>(turn.a() + (nth * TILE_M + row) * LINE, maps[0], in_a, tile.row + row,
                                 k + nth * TILE_K / A_DEEP, turn.landed());
        }
    }
    UNROLLED for (int col = 0; col < TILE_N; col += 64) {
        begin_box<B_ALONG_K>(turn.b() + col * LINE, maps[1], in_b, tile.col + col, k >> (B_BITS == 4), turn.landed());
    }
}

DEVICE void fetch(const Params &p, const TensorMap (&maps)[2], const Tile &tile, const Stretch &stretch, Turn &turn) {
#if SCALES
    ScaleFeed feed(p, tile, stretch);
#endif
    ROLLED for (int done = 0; done < stretch.len; done += TILE_K, turn.advance()) {
        const int k = stretch.first + done;
        turn.freed().await(turn.parity ^ 1);
        if (local_index() == MULTIPLIERS) begin_stage(p, maps, tile, stretch, k, turn);
#if SCALES
        feed.land(k + TILE_K, turn.scales());
        turn.landed().arrive();
#endif
    }
}
