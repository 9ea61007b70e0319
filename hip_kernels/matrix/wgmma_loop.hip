// The main loop for Hopper's instruction, which reads its tiles from shared memory while the next are staged.

template <class A, class B>
DEVICE void turn_ring(A &a, B &b, A_STAGED *staged, int steps, int first_row, int, Sums (&sums)[DOWN][ACROSS]) {
    typedef typename A::Layout Left;
    typedef typename B::Layout Right;
    constexpr int STAGE = A::SIZE + B::SIZE;
    static_assert(DOWN == 1 && STAGES > 2, "four waves share an instruction, and two tiles are in use at a time");
    release_tiles();
    barrier(); // The first tile is whole.
    A_STAGED *ahead = nullptr;
    ROLLED for (int step = 0; step < steps; step++) {
        const A_STAGED *const tile = staged + step % STAGES * STAGE;
        begin_products<Left, Right>(tile, first_row, tile + A::SIZE, sums[0]);
        if (ahead) a.land(ahead), b.land(ahead + A::SIZE);
        await_products<1>();
        await_copies<STAGES - 3>();
        release_tiles();
        barrier(); // The next tile is whole, and the last one is free.
        ahead = step + STAGES - 1 < steps ? staged + (step + STAGES - 1) % STAGES * STAGE : nullptr;
        if (ahead) a.fetch(ahead), b.fetch(ahead + A::SIZE);
        close_copies();
    }
    await_products<0>();
}
