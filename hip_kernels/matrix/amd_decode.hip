// FP8 that an AMD target's instruction does not take, decoded four bytes at a time. Every byte comes out exact.

typedef u16 Shorts __attribute__((vector_size(4)));
typedef _Float16 Halves __attribute__((vector_size(4)));

// The top bit of each byte, and the other seven.
constexpr u32 SIGNS = 0x80808080, MAGNITUDES = ~SIGNS;

// The first or the second pair of a word of FP8, as f16. Both pairs share all the work before `pair`.
template <u32 MANTISSA, u32 BIAS, u32 TOP, bool FNUZ, bool HAS_INFINITY>
DEVICE u32 as_halves(Fp8<MANTISSA, BIAS, TOP, FNUZ, HAS_INFINITY>, u32 word, int which) {
    const auto pair = [=](u32 high, u32 low) INLINED { return permute(high, low, which ? 0x07030602 : 0x05010400); };
    const u32 magnitudes = word & MAGNITUDES;
    // FNUZ's NaN is a sign with no magnitude. This has seven ones in each such byte.
    const u32 lone_signs = word & ~(magnitudes + MAGNITUDES) & SIGNS, nans = lone_signs - (lone_signs >> 7);
    if constexpr (MANTISSA == 3) {
        // The fields move to f16's places, where subnormals stay subnormal, and a product corrects the bias.
        // OCP's NaN is the one magnitude that carries, which sets the exponent's fifth bit.
        const u32 widened = FNUZ ? magnitudes : magnitudes | ((magnitudes + 0x01010101) & SIGNS);
        const u32 high = (word & SIGNS) | (widened >> 1 & MAGNITUDES) | (FNUZ ? nans : 0);
        constexpr _Float16 SCALE = 1 << (15 - BIAS);
        return bit_cast<u32>(bit_cast<Halves>(pair(high, word << 7 & SIGNS)) * Halves{SCALE, SCALE});
    } else if constexpr (FNUZ) {
        // Half of what f16 would read. Its top exponent is finite, so it is halved as an integer.
        const Shorts half = bit_cast<Shorts>(pair(magnitudes, 0) >> 1), binade = {0x400, 0x400};
        return (pair(word, 0) - bit_cast<u32>(half < binade ? half : binade)) | pair(nans, 0);
    } else {
        return pair(word, 0);
    }
}

template <class Staged, class T, int N> DEVICE Pack<Staged, N> decoded_in_words(const Pack<T, N> &piece) {
    const auto words = bit_cast<Pack<u32, N / 4>>(piece);
    Pack<u32, N / 2> pairs;
    UNROLLED for (int j = 0; j < N / 2; j++) {
        pairs.at[j] = as_halves(T{}, words.at[j / 2], j % 2);
        if constexpr (SAME<Staged, bf16>) {
            const Halves both = bit_cast<Halves>(pairs.at[j]);
            pairs.at[j] = as_bf16_pair(both[0], both[1]);
        }
    }
    return bit_cast<Pack<Staged, N>>(pairs);
}
