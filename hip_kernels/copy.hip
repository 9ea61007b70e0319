// dst = src, bit for bit, between any two layouts. Conjugating flips one bit. One thread writes one element.

struct Params {
    Grid grid;
    Matrix dst, src;
    u64 count, m, n;
};

KERNEL run(const Params p) {
    const u64 index = p.grid.item(), entry = index / (p.m * p.n), row = index / p.n % p.m, col = index % p.n;
    if (entry >= p.count) return;
    const auto copy = [&](auto bits) INLINED {
        *p.dst.at<decltype(bits)>(entry, row, col) = *p.src.at<decltype(bits)>(entry, row, col);
    };
    const u32 kind = p.src.kind;
    if (p.src.conj) {
        const int words = kind == 3 ? 2 : 1;
        const u64 *const from =
            kind == 3 ? p.src.at<Pack<u64, 2>>(entry, row, col)->at : p.src.at<u64>(entry, row, col);
        u64 *const to = kind == 3 ? p.dst.at<Pack<u64, 2>>(entry, row, col)->at : p.dst.at<u64>(entry, row, col);
        for (int i = 0; i < words; i++) to[i] = from[i] ^ u64(i + 1 == words) << 63;
        return;
    }
    kind >= 6   ? copy(u8())
    : kind >= 4 ? copy(u16())
    : kind == 3 ? copy(Pack<u64, 2>())
    : kind > 0  ? copy(u64())
                : copy(u32());
}
