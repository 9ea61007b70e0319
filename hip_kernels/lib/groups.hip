// The groups of a grouped product; src/op/groups.rs has the rules. Each entry of the epilogue is one group.

// Where a group starts, on an axis of this length.
DEVICE u32 group_edge(const Params &p, u32 entry, u32 len) {
    const u64 group = p.first_group + entry;
    const u32 end = group == 0 ? 0 : most(*p.ends.at<int>(0, group - 1, 0), 0);
    return least(end - least(end, u32(p.origin)), len);
}

#if BY_ROWS
// The last group whose `start / height + gap * its number` is at most `place`, or else the first.
DEVICE u32 group_at(const Params &p, u32 place, u32 height, u32 gap) {
    u32 low = 0, high = p.results;
    ROLLED while (high - low > 1) {
        const u32 middle = low + (high - low) / 2;
        const bool is_before = group_edge(p, middle, p.m) / height + gap * middle <= place;
        low = is_before ? middle : low, high = is_before ? high : middle;
    }
    return low;
}

// Past the last, if the row is in none.
DEVICE u32 group_of_row(const Params &p, u32 row) {
    const u32 entry = group_at(p, row, 1, 0);
    return group_edge(p, entry, p.m) <= row && row < group_edge(p, entry + 1, p.m) ? entry : p.results;
}
#endif
