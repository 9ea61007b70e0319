// One pass of a prefix sum; src/op/family/scan.rs describes it. One thread writes eight neighbours.

KERNEL run(const Params p) {
    const u64 block = p.grid.group_index(), first = block * SCAN_BLOCK + 8 * local_index();
    if (block * SCAN_BLOCK >= p.count) return;
    u32 *const totals = shared<u32>();
    const u32 local = local_index();
    u32 own[8], total = 0, before;
    UNROLLED for (int i = 0; i < 8; i++) total += own[i] = first + i < p.count ? p.words[first + i] : 0;
    if (p.adds) {
        before = p.sums[block];
    } else {
        u32 sum = total;
        UNROLLED for (u32 step = 0; step < 8; step++) {
            totals[step % 2 * GROUP + local] = sum;
            barrier();
            if (local >= 1u << step) sum += totals[step % 2 * GROUP + local - (1 << step)];
        }
        if (local == GROUP - 1) p.sums[block] = sum;
        before = sum - total;
    }
    UNROLLED for (int i = 0; i < 8; i++) {
        if (first + i < p.count) p.words[first + i] = before + (p.adds ? own[i] : 0);
        before += p.adds ? 0 : own[i];
    }
}
