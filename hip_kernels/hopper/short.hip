// The main loop for FP8 on its own instruction, which keeps only 14 bits in its sums. So it sums one stage at a
// time, and those sums are added in f32. Half of the columns go at once, since registers hold no more.

// 64 rows by 128 columns, 32 steps deep, on top of `sums` or in their place.
template <bool ADDS> DEVICE void begin_product(u64 a, u64 b, Sums (&sums)[8]) {
#define MULTIPLY_FP8(types)                                                                                            \
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k32.f32." types " {" FIRST_64 "}, %64, %65, %66, 1, 1;"          \
                 : FRAGMENTS(0), FRAGMENTS(4)                                                                          \
                 : "l"(a), "l"(b), "n"(int(ADDS))                                                                      \
                 : "memory")
    if constexpr (SAME<A_TYPE, e4m3> && SAME<B_TYPE, e4m3>) MULTIPLY_FP8("e4m3.e4m3");
    if constexpr (SAME<A_TYPE, e4m3> && SAME<B_TYPE, e5m2>) MULTIPLY_FP8("e4m3.e5m2");
    if constexpr (SAME<A_TYPE, e5m2> && SAME<B_TYPE, e4m3>) MULTIPLY_FP8("e5m2.e4m3");
    if constexpr (SAME<A_TYPE, e5m2> && SAME<B_TYPE, e5m2>) MULTIPLY_FP8("e5m2.e5m2");
}

DEVICE void multiply(const Params &p, const Share &share, const Stretch &stretch, Turn &turn,
                     Sums (&sums)[DOWN][ACROSS]) {
    const int steps = div_ceil(stretch.len, TILE_K), row = share.row;
    Sums short_sums[8] = {};
    ROLLED for (int step = 0; step < steps; step++, turn.advance()) {
        turn.landed().await(turn.parity);
        UNROLLED for (int half = 0; half < 2; half++) {
            const u8 *const left = turn.a() + row / 64 * BOX;
            open_products();
            begin_product<false>(descriptor(left, 0), descriptor(turn.b(), 2 * half * BOX), short_sums);
            UNROLLED for (int k = 32; k < TILE_K; k += 32) {
                begin_product<true>(descriptor(left, k), descriptor(turn.b(), 2 * half * BOX + k), short_sums);
            }
            close_products();
            const Promotion promotion(turn.scales(), row, half);
            await_products<0>();
            if (half == 1) turn.free();
            settle(short_sums);
            promotion.add(short_sums, sums[0] + 8 * half);
        }
    }
}
