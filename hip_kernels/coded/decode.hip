// A run of eight codes as f16 or bf16, in which each is exact, less its zero point. A run of 4-bit codes comes out in
// the order 0, 4, 1, 5, 2, 6, 3, 7.

constexpr bool IN_BF16 = SAME<A_STAGED, bf16>;
constexpr u32 BOTH = 0x10001, ONES = BOTH * (IN_BF16 ? 0x3f80 : 0x3c00);

// The first number whose last place is a unit.
constexpr float UNITS = IN_BF16 ? 128 : 1024;

DEVICE u32 pair_of(float value) { return BOTH * A_STAGED::narrow(value).bits; }

// What `decoded_run` adds, for a block with this zero point.
template <Code CODE> DEVICE u32 offset_for(float zero) {
    if constexpr (CODE == Code::unsigned4) return pair_of(UNITS + 15 - zero);
    return IN_BF16 ? bit_cast<u32>(-(8388608.0f + 128 + zero)) : pair_of(-(UNITS + 128 + zero));
}

template <Code CODE, class Type, int WORDS> DEVICE Pack<u32, 4> decoded_run(const Pack<u32, WORDS> &bits, u32 offset) {
    Pack<u32, 4> pairs;
    if constexpr (CODE == Code::none || CODE == Code::fp8) {
        pairs = bit_cast<Pack<u32, 4>>(decoded<A_STAGED>(bit_cast<Pack<Type, 8>>(bits)));
    } else if constexpr (CODE == Code::unsigned4) {
        // The flipped code in a mantissa makes `code - 15 - UNITS`. With this sign, the offset is exact for any byte.
        constexpr u32 FLIP = BOTH * (IN_BF16 ? 0xc30f : 0xe40f);
        UNROLLED for (int j = 0; j < 4; j++) {
            pairs.at[j] = pair_multiply_add(masked_flip(bits.at[0] >> 4 * j, BOTH * 15, FLIP), ONES, offset);
        }
    } else if constexpr (CODE == Code::e2m1) {
        // The fields move to their places, where the subnormal stays one, and a product corrects the bias.
        constexpr u32 BIAS = BOTH * (IN_BF16 ? 0x7e80 : 0x7400);
        UNROLLED for (int j = 0; j < 4; j++) {
            pairs.at[j] = pair_multiply_add(e2m1_pair<IN_BF16 ? 6 : 9>(bits.at[0], j), BIAS, 0);
        }
    } else {
        // Each byte, made unsigned, becomes the end of a mantissa.
        UNROLLED for (int j = 0; j < 4; j++) {
            const u32 word = bits.at[j / 2] ^ 0x80808080, first = j % 2 * 2;
            const auto widened = [&](u32 byte) INLINED {
                return bit_cast<float>(permute(0x4b000000, word, 0x07040400 + byte)) + bit_cast<float>(offset);
            };
            pairs.at[j] = IN_BF16 ? as_bf16_pair(widened(first), widened(first + 1))
                                  : pair_multiply_add(permute(0x64, word, 0x04010400 + BOTH * first), ONES, offset);
        }
    }
    return pairs;
}

// A run of the input that meets 4-bit codes, in their order.
DEVICE Pack<u32, 2> interleaved(const Pack<u32, 2> &bytes) {
    return {{permute(bytes.at[1], bytes.at[0], 0x05010400), permute(bytes.at[1], bytes.at[0], 0x07030602)}};
}

DEVICE Pack<u32, 4> interleaved(const Pack<u32, 4> &halves) {
    Pack<u32, 4> pairs;
    UNROLLED for (int j = 0; j < 4; j++) {
        pairs.at[j] = permute(halves.at[j / 2 + 2], halves.at[j / 2], j % 2 ? 0x07060302 : 0x05040100);
    }
    return pairs;
}
