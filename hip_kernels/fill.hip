// dst[i] = pattern. One thread writes 16 bytes.

KERNEL run(const Params p) {
    follow_last_launch();
    const u64 index = p.grid.item();
    if (index < p.count) p.dst[index] = bit_cast<Pack<u32, 4>>(p.pattern);
}
