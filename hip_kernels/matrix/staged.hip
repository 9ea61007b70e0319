// What every family of matrix instructions shares: sums[16][16] += left[16][MMA_K] * right[16][MMA_K]^T, by one
// wave, on inputs staged as A_STAGED and B_STAGED. A staged tile has k along its lines if ALONG_K, and across them
// otherwise.
//
// A family's files supply the row and column of each of a lane's SUMS, and the main loop, `sum_products`. The
// order of the tiles and the epilogue are shared.

constexpr int DOWN = SHARE_M / 16, ACROSS = SHARE_N / 16;
constexpr int STAGED_SIZE = sizeof(A_STAGED), SUMS = 16 * 16 / WAVE;
#if STAGED_IS_I8
typedef int Accumulator;
#else
typedef Num Accumulator;
#endif
typedef Pack<Accumulator, SUMS> Sums;

// A wave's part of a tile starts at this row and column of it.
struct Share {
    Tile tile;
    int row, col;

    DEVICE Share(const Tile &tile, int wave)
        : tile(tile), row(wave / (TILE_N / SHARE_N) * SHARE_M), col(wave % (TILE_N / SHARE_N) * SHARE_N) {}
};

// For values that are exact in bf16.
DEVICE u32 as_bf16_pair(float first, float second) {
    return permute(bit_cast<u32>(second), bit_cast<u32>(first), 0x07060302);
}

#ifndef __CUDACC_RTC__
template <class Staged, class T, int N> DEVICE Pack<Staged, N> decoded_in_words(const Pack<T, N> &piece);
#endif

// A piece of an input as the type that it is staged in. Every FP8 value is exact in f16 and bf16.
template <class Staged, class T, int N> DEVICE Pack<Staged, N> decoded(const Pack<T, N> &piece) {
    if constexpr (SAME<Staged, T>) {
        return piece;
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 890
    } else if constexpr (SAME<T, e4m3> || SAME<T, e5m2>) {
        const auto words = bit_cast<Pack<u32, N / 4>>(piece);
        Pack<u32, N / 2> halves;
        UNROLLED for (int j = 0; j < N / 4; j++) {
#define DECODE(type)                                                                                                   \
    asm("{ .reg .b16 x, y; mov.b32 {x, y}, %2; cvt.rn.f16x2." type " %0, x; cvt.rn.f16x2." type " %1, y; }"            \
        : "=r"(halves.at[2 * j]), "=r"(halves.at[2 * j + 1])                                                           \
        : "r"(words.at[j]))
            if constexpr (SAME<T, e4m3>) {
                DECODE("e4m3x2");
            } else {
                DECODE("e5m2x2");
            }
        }
        if constexpr (SAME<Staged, bf16>) {
            UNROLLED for (u32 &pair : halves.at) pair = as_bf16_pair(from_half(pair), from_half(pair >> 16));
        }
        return bit_cast<Pack<Staged, N>>(halves);
#endif
    } else {
#ifdef __CUDACC_RTC__
        Pack<Staged, N> staged;
        UNROLLED for (int j = 0; j < N; j++) staged.at[j] = Staged::narrow(piece.at[j].widen());
        return staged;
#else
        return decoded_in_words<Staged>(piece);
#endif
    }
}

// The WORDS words that start `skew` bytes into two neighbouring vectors. Registers cannot be indexed, so they move
// down by each bit of the skew in turn.
template <int WORDS> DEVICE Dwords<WORDS> shifted_down(const Dwords<WORDS> &low, const Dwords<WORDS> &high, u32 skew) {
    u32 all[2 * WORDS];
    const auto first = bit_cast<Pack<u32, WORDS>>(low), second = bit_cast<Pack<u32, WORDS>>(high);
    UNROLLED for (int j = 0; j < WORDS; j++) all[j] = first.at[j], all[WORDS + j] = second.at[j];
    UNROLLED for (int by = WORDS / 2; by > 0; by /= 2) {
        UNROLLED for (int j = 0; j < WORDS + by; j++) all[j] = skew & 4 * by ? all[j + by] : all[j];
    }
    Pack<u32, WORDS> words;
    UNROLLED for (int j = 0; j < WORDS; j++) words.at[j] = (u64(all[j + 1]) << 32 | all[j]) >> skew % 4 * 8;
    return bit_cast<Dwords<WORDS>>(words);
}
