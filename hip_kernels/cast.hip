// dst = src times a power of two, rounded to the other precision; src/op/family/bit_copy.rs has the power. It works on
// the bits, as its twin must. One thread writes one element.

constexpr u32 SIGN_BIT = 0x80000000;

// `digits / 2^dropped` to nearest even, for digits below 2³¹.
DEVICE u32 rounded(u32 digits, u32 dropped) {
    return dropped > 31 ? 0 : (digits + (1u << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
}

DEVICE int at_least(int value, int bound) { return value > bound ? value : bound; }

DEVICE u32 narrowed(u32 low, u32 high, int shift) {
    const u32 sign_bit = high & SIGN_BIT;
    const int field = high >> 20 & 0x7ff;
    u32 top = (high & 0xfffff) << 10 | low >> 22, rest = low << 10;
    if (field == 0x7ff) return sign_bit | (top | rest ? 0x7fc00000 : 0x7f800000);
    int exponent = at_least(field, 1) - 1023 + 127 + shift;
    top |= u32(field != 0) << 30;
    if (top == 0) top = rest >> 2, rest = 0, exponent -= 30;
    if (top == 0) return sign_bit;
    const u32 up = 30 - highest_bit(top);
    exponent -= int(up);
    if (exponent > 254) return sign_bit | 0x7f800000;
    const u32 digits = top << up | rest >> 1 >> (31 - up) | u32(rest << up != 0);
    return sign_bit | ((u32(at_least(exponent, 1) - 1) << 23) + rounded(digits, 7 + at_least(1 - exponent, 0)));
}

DEVICE u64 widened(u32 bits, int shift) {
    const u64 sign_bit = u64(bits & SIGN_BIT) << 32;
    const int field = bits >> 23 & 0xff;
    u32 digits = bits & 0x7fffff;
    if (field == 0xff) return sign_bit | u64(digits ? 0x7ff8 : 0x7ff0) << 48;
    digits |= u32(field != 0) << 23;
    if (digits == 0) return sign_bit;
    const u32 up = 23 - highest_bit(digits);
    const int exponent = at_least(field, 1) - 127 + 1023 + shift - int(up);
    if (exponent > 2046) return sign_bit | u64(0x7ff0) << 48;
    digits <<= up;
    const int left = 29 - at_least(1 - exponent, 0);
    if (left < 0) return sign_bit | rounded(digits, -left);
    return sign_bit | ((u64(at_least(exponent, 1) - 1) << 52) + (u64(digits) << left));
}

// The first part of an element.
template <class T> DEVICE T *parts_of(const Matrix &m, u64 parts, u64 entry, u64 row, u64 col) {
    return parts == 2 ? m.at<Pack<T, 2>>(entry, row, col)->at : m.at<T>(entry, row, col);
}

KERNEL run(const Params p) {
    const u64 index = p.grid.item(), entry = index / (p.m * p.n), row = index / p.n % p.m, col = index % p.n;
    if (entry >= p.count) return;
    const int of_unit = p.unit.start ? int(*p.unit.at<u64>(0, 0, 0) >> 52 & 0x7ff) - 1023 : 0;
    for (u32 part = 0; part < p.parts; part++) {
        const u32 flip = (p.src.conj & part) << 31;
        if (p.widens) {
            const u32 bits = parts_of<u32>(p.src, p.parts, entry, row, col)[part];
            parts_of<u64>(p.dst, p.parts, entry, row, col)[part] = widened(bits ^ flip, p.exponent + of_unit);
        } else {
            const u64 bits = parts_of<u64>(p.src, p.parts, entry, row, col)[part];
            parts_of<u32>(p.dst, p.parts, entry, row, col)[part] =
                narrowed(u32(bits), u32(bits >> 32) ^ flip, p.exponent - of_unit);
        }
    }
}
