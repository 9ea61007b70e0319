// The main loop for 16-bit inputs, which the instruction reads where they land.

DEVICE void multiply(int steps, int row, int, Turn &turn, Sums (&sums)[DOWN][ACROSS]) {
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
