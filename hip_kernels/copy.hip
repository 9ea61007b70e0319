// dst = src, bit for bit, between any two layouts. Conjugating flips one bit. One thread writes one element.

DEVICE u32 size_of(u32 kind) {
#define SIZE_IF(KIND, size) kind == KIND ? size:
    return EACH_SIZE(SIZE_IF) 0;
}

KERNEL run(const Params p) {
    const u64 index = p.grid.item(), entry = index / (p.m * p.n), row = index / p.n % p.m, col = index % p.n;
    if (entry >= p.count) return;
    const auto copy = [&](auto bits) INLINED {
        *p.dst.at<decltype(bits)>(entry, row, col) = *p.src.at<decltype(bits)>(entry, row, col);
    };
    const u32 size = size_of(p.src.kind);
    if (p.src.conj) {
        const int words = size == 16 ? 2 : 1;
        const u64 *const from =
            size == 16 ? p.src.at<Pack<u64, 2>>(entry, row, col)->at : p.src.at<u64>(entry, row, col);
        u64 *const to = size == 16 ? p.dst.at<Pack<u64, 2>>(entry, row, col)->at : p.dst.at<u64>(entry, row, col);
        for (int i = 0; i < words; i++) to[i] = from[i] ^ u64(i + 1 == words) << 63;
        return;
    }
    size == 1    ? copy(u8())
    : size == 2  ? copy(u16())
    : size == 16 ? copy(Pack<u64, 2>())
    : size == 8  ? copy(u64())
                 : copy(u32());
}
