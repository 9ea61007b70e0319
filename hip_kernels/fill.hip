// dst[i] = pattern. One thread writes 16 bytes.

struct Params {
    Grid grid;
    Pack<u64, 2> *dst;
    u64 pattern[2];
    u64 count;
};

KERNEL run(const Params p) {
    const u64 index = p.grid.item();
    if (index < p.count) p.dst[index] = {{p.pattern[0], p.pattern[1]}};
}
