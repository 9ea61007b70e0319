// Zeroes a verdict if two arrays differ. One thread looks at one word of each.

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count || p.left[i] == p.right[i] || atomic_load(p.verdict + 3) == 0) return;
    UNROLLED for (int word = 0; word < 4; word++) atomic_store(p.verdict + word, 0u);
}
