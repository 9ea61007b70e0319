// Makes a tree of slots of each segment; src/op/family/link.rs has the arrays. One thread writes one segment's.
//
// Each node joins the terms and earlier nodes that have the lowest levels. Only the first node is short, which gives
// the shallowest tree. The nodes' own levels never fall, so they are taken in the order that they were made.

// The node that gives a segment's result.
DEVICE u32 node_of(const Params &p, u32 rank, u32 item) {
    return p.table[p.n + 2 + rank] - u32(p.segments) - 1 - (SEGMENT - 1) / 3 * (root_of(p, rank) - item);
}

KERNEL run(const Params p) {
    const u64 item = p.grid.group_index() * THREADS + local_index();
    if (item >= p.segments) return;
    // The level of each term that no node has taken yet.
    u32 *const waiting = shared<u32>() + local_index();
    const Segment segment = segment_at(p, item);
    const u32 size = segment.end - segment.begin;
    ROLLED for (u32 i = 0; i < size; i++) waiting[i * THREADS] = p.found[term_at(p, segment, segment.begin + i).item];
    const u32 last = node_of(p, segment.rank, item), first = last + 1 - most((size + 1) / 3, 1);
    const u32 fan_of_first = size - 3 * (last - first);
    u32 untaken = first, level = 0;
    ROLLED for (u32 step = 0; step < 4 * (last + 1 - first); step++) {
        const u32 node = first + step / 4;
        u32 need = NONE, source = NONE;
        if (node > first || step < fan_of_first) {
            u32 lowest = NONE, place = 0;
            for (u32 i = 0; i < size; i++) {
                if (waiting[i * THREADS] < lowest) lowest = waiting[i * THREADS], place = i;
            }
            if (untaken < node && p.levels[untaken] < lowest) {
                level = p.levels[untaken] + 1, need = untaken++, source = ONE;
            } else {
                const Term term = term_at(p, segment, segment.begin + place);
                level = lowest + 1, need = node_of(p, term.rank, term.item), source = term.source;
                waiting[place * THREADS] = NONE;
            }
        }
        // Others were told this level, which rounding may have left above the tree's.
        const u32 final_level = node == last ? p.found[item] : level;
        if (step % 4 == 3) p.levels[node] = final_level;
        if (!p.has_places) continue;
        const u64 slot = p.places[node];
        p.needs[4 * slot + step % 4] = need == NONE ? NONE : p.places[need];
        p.sources[4 * slot + step % 4] = source;
        if (step % 4 < 3) continue;
        const bool is_root = node == last && segment.later == 0;
        p.sources[4 * p.slots + slot] = is_root ? segment.diagonal : ONE;
        p.rows[slot] = is_root ? segment.row : NONE;
        p.rows[p.slots + slot] = final_level;
    }
}
