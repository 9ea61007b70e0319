// The order of f32 values as that of integers. The two zeros are equal, and every NaN is the largest.

constexpr u32 SIGN = 0x80000000, PLUS_INFINITY = 0x7f800000, MINUS_INFINITY = 0xff800000, NOT_A_NUMBER = 0x7fc00000;

DEVICE u32 rank_of(float value) {
    const u32 bits = bit_cast<u32>(value), size = bits & ~SIGN;
    return size > PLUS_INFINITY ? ~0u : bits == size ? SIGN + size : SIGN - size;
}

DEVICE float value_of(u32 rank) { return bit_cast<float>(rank >= SIGN ? rank - SIGN : (SIGN - rank) | SIGN); }

DEVICE u32 higher(u32 a, u32 b) { return a > b ? a : b; }
