// One digit of a radix sort; src/op/family/distribute.rs describes it. A workgroup takes its block in rounds of one key
// for each thread. Invocation d keeps the place of the next key whose digit is d.

KERNEL run(const Params p) {
    const u64 block = p.grid.group_index(), blocks = div_ceil<u64>(p.count, SORT_BLOCK);
    if (block >= blocks) return;
    // For each 32 threads and each digit, a bit for those that have it. Counting the bits before one's own keeps the
    // order.
    u32 *const next = shared<u32>(), *const holders = next + GROUP;
    const u32 local = local_index();
    u32 place = p.moves ? p.counts[local * blocks + block] : 0;
    ROLLED for (u64 first = block * SORT_BLOCK; first < least(p.count, (block + 1) * SORT_BLOCK); first += GROUP) {
        const u64 i = first + local;
        const u32 key = p.keys[least(i, p.count - 1)], digit = (key >> p.shift) % GROUP;
        next[local] = place;
        UNROLLED for (u32 word = 0; word < 8; word++) holders[word * GROUP + local] = 0;
        barrier();
        if (i < p.count) atomic_add(holders + local / 32 * GROUP + digit, 1u << local % 32);
        barrier();
        if (i < p.count && p.moves) {
            u32 to = next[digit];
            UNROLLED for (u32 word = 0; word < 8; word++) {
                const u32 earlier = word == local / 32 ? (1u << local % 32) - 1 : NONE;
                if (word <= local / 32) to += count_ones(holders[word * GROUP + digit] & earlier);
            }
            p.to_keys[to] = key;
            p.to_values[to] = p.has_values ? p.values[i] : u32(i);
        }
        UNROLLED for (u32 word = 0; word < 8; word++) place += count_ones(holders[word * GROUP + local]);
        barrier();
    }
    if (!p.moves) p.counts[local * blocks + block] = place;
}
