// The main loop for a few rows of A, whose time is that of reading B. Both inputs lie along k.

// The `step`th fragment along these 16 lines, whose eight pieces are exchanged by the line's number.
template <bool RIGHT> DEVICE Fragment landed_fragment(const u8 *lines, int step) {
    const int lane = local_index() % WAVE, first = lane / 8 % 2, second = lane / 16;
    const int line = lane % 8 + 8 * (RIGHT ? second : first), piece = 2 * step + (RIGHT ? first : second);
    return load_blocks<false>(shared_address(lines) + LINE * line + 16 * (piece ^ lane % 8));
}

DEVICE void multiply(const Params &, const Share &share, const Stretch &stretch, Turn &turn,
                     Sums (&sums)[DOWN][ACROSS]) {
    const int steps = div_ceil(stretch.len, TILE_K), row = share.row, col = share.col;
    static_assert(DOWN == 1, "one fragment holds the rows");
    constexpr int DEEP = TILE_K / MMA_K;
    ROLLED for (int step = 0; step < steps; step++, turn.advance()) {
        Fragment left[DEEP], right[DEEP][ACROSS];
        turn.landed().await(turn.parity);
        UNROLLED for (int k = 0; k < DEEP; k++) {
            left[k] = landed_fragment<false>(turn.a() + LINE * row, k);
            UNROLLED for (int c = 0; c < ACROSS; c++) right[k][c] =
                landed_fragment<true>(turn.b() + LINE * (col + 16 * c), k);
        }
        UNROLLED for (int k = 0; k < DEEP; k++) {
            UNROLLED for (int c = 0; c < ACROSS; c++) multiply(left[k], right[k][c], sums[0][c]);
        }
        turn.free_after_loads();
    }
}
