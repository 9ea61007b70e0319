// Where the runs of eight lie that a lane holds of 16 rows by 32 steps of k, for AMD's instructions. Their order of k
// is not the manual's, which changes no sum, since both operands have it.

constexpr int RUNS = OPERANDS / 4;
constexpr int RUNS_ROWS_APART = 0, RUNS_STEPS_APART = 8;
DEVICE u32 run_row(u32 lane) { return lane % 16; }
DEVICE u32 run_step(u32 lane) { return lane / 16 * RUNS % 4 * 8; }

// Neighbouring lanes read neighbouring rows.
constexpr int line_padding(int) { return 16; }

template <bool> DEVICE Pack<Fragment, 2> fragments_of(const Pack<u32, 4> (&runs)[RUNS]) {
    return bit_cast<Pack<Fragment, 2>>(runs);
}

// `x * factor + term` on two staged values at once. The result must be exact.
DEVICE u32 pair_multiply_add(u32 x, u32 factor, u32 term) {
    if constexpr (SAME<A_STAGED, bf16>) {
        const auto low = [](u32 pair) INLINED { return bit_cast<float>(pair << 16); };
        const auto high = [](u32 pair) INLINED { return bit_cast<float>(pair & 0xffff0000); };
        return as_bf16_pair(multiply_add(low(x), low(factor), low(term)),
                            multiply_add(high(x), high(factor), high(term)));
    } else {
        return bit_cast<u32>(Halves(bit_cast<Halves>(x) * bit_cast<Halves>(factor) + bit_cast<Halves>(term)));
    }
}
