// The main loop for 16-bit inputs and for int8, which the instruction reads where they land.

DEVICE void multiply(const Params &, const Share &share, const Stretch &stretch, Turn &turn,
                     Sums (&sums)[DOWN][ACROSS]) {
    const int steps = div_ceil(stretch.len, TILE_K), row = share.row;
    typedef Staging<A_ALONG_K, TILE_K, 64, 0> Left;
    typedef Staging<B_ALONG_K, TILE_K, 64, 0> Right;
    Turn last = turn;
    ROLLED for (int step = 0; step < steps; step++, last = turn, turn.advance()) {
        turn.landed().await(turn.parity);
        begin_products<Left, Right>(reinterpret_cast<A_STAGED *>(turn.a()), row, reinterpret_cast<A_STAGED *>(turn.b()),
                                    sums[0]);
        await_products<1>();
        if (step > 0) last.free();
    }
    await_products<0>();
    last.free();
    settle(sums[0]);
}
