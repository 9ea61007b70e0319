// out[first + i] = given[i] - base, if that is below the limit. A negative index counts as too large.
// One thread writes one word.

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    const bool is_long = p.given.kind == I64 || p.given.kind == U64;
    const u64 given = is_long ? *p.given.at<u64>(0, i, 0) : *p.given.at<u32>(0, i, 0), index = given - p.base;
    const bool is_valid = index < p.limit && given < MIRRORED;
    if (!is_valid) atomic_min(p.findings + UNTIDY, 0);
    p.out[p.first + i] = is_valid ? index : 0;
}
