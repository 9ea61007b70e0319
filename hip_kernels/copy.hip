// dst = src, bit for bit, between any two layouts. One thread writes one element.

struct Params {
    Grid grid;
    Matrix dst, src;
    u64 count, m, n;
};

KERNEL run(const Params p) {
    const u64 index = p.grid.item(), entry = index / (p.m * p.n), row = index / p.n % p.m, col = index % p.n;
    if (entry >= p.count) return;
    if (p.src.size == 4) {
        *p.dst.at<u32>(entry, row, col) = *p.src.at<u32>(entry, row, col);
    } else {
        *p.dst.at<u16>(entry, row, col) = *p.src.at<u16>(entry, row, col);
    }
}
