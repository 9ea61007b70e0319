// Binary searches; src/op/family/search.rs describes them. One thread writes one word.

KERNEL run(const Params p) {
    const u64 item = p.grid.item();
    if (item >= p.count) return;
    const u32 needle = p.has_needles ? p.needles[item] : u32(item), finds_run = p.finds_run;
    p.found[item] = partition(p.len, [&](u32 i) INLINED { return p.sorted[i] < needle + finds_run; }) - finds_run;
}
