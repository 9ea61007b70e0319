// Where the runs of eight lie that a lane holds of 16 rows by 32 steps of k, for `mma.sync`. Their order of k is not
// the manual's, which changes no sum, since both operands have it.

constexpr int RUNS = 2;
constexpr int RUNS_ROWS_APART = 8, RUNS_STEPS_APART = 0;
DEVICE u32 run_row(u32 lane) { return lane / 4; }
DEVICE u32 run_step(u32 lane) { return lane % 4 * 8; }

// Four neighbouring lanes read one row, so the next row must start this many bytes further round the banks.
constexpr int line_padding(int bits) { return 4 * bits; }

template <bool RIGHT> DEVICE Pack<Fragment, 2> fragments_of(const Pack<u32, 4> (&runs)[RUNS]) {
    Pack<Fragment, 2> both;
    UNROLLED for (int j = 0; j < 2; j++) {
        const u32 *const upper = runs[0].at + 2 * j, *const lower = runs[1].at + 2 * j;
        both.at[j] = {{upper[0], RIGHT ? upper[1] : lower[0], RIGHT ? lower[0] : upper[1], lower[1]}};
    }
    return both;
}

// `x * factor + term` on two staged values at once. The result must be exact.
DEVICE u32 pair_multiply_add(u32 x, u32 factor, u32 term) {
    if constexpr (SAME<A_STAGED, bf16>) {
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(factor), "r"(term));
    } else {
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(factor), "r"(term));
    }
    return x;
}
