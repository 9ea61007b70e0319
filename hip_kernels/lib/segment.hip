// The segments of a triangle's rows, and their terms; src/op/family/split.rs describes them.

struct Segment {
    u32 rank, row;
    // The row's entries in the strict triangle, and its diagonal one.
    u32 first, len, diagonal;
    // The row's first segment, how many it has before its root, and how many of them all come after this one.
    u32 base, parts, later;
    // Its stretch of the row's list of terms.
    u32 begin, end;
};

DEVICE u32 rank_of(const Params &p, u32 row) { return p.upper ? u32(p.n) - 1 - row : row; }

// The root of a row. Most matrices have no other segments.
DEVICE u32 root_of(const Params &p, u32 rank) { return p.segments == p.n ? rank : p.table[rank + 1] - 1; }

DEVICE Segment segment_at(const Params &p, u32 item) {
    const u32 rank = p.segments == p.n ? item : partition(p.n, [&](u32 i) INLINED { return p.table[i + 1] <= item; });
    const u32 row = rank_of(p, rank), first = p.table[2 * (p.n + 1 + row)], marked = p.table[2 * (p.n + 1 + row) + 1];
    const u32 len = marked % MIRRORED, diagonal = marked < MIRRORED ? NONE : p.upper ? first - 1 : first + len;
    const u32 parts = (most(len, 2) - 2) / (SEGMENT - 1), later = root_of(p, rank) - item;
    const u32 end = len + parts - SEGMENT * later;
    return {rank, row, first, len, diagonal, item + later - parts, parts, later, end - least(end, SEGMENT), end};
}

struct Term {
    // The segment whose result it needs, and that segment's row.
    u32 item, rank;
    // An entry, or ONE.
    u32 source;
};

DEVICE Term term_at(const Params &p, const Segment &segment, u32 place) {
    const u32 far = segment.len - (segment.parts ? NEAR_ENTRIES : 0);
    if (place - far < segment.parts) return {segment.base + place - far, segment.rank, ONE};
    const u32 index = place - (place >= far ? segment.parts : 0);
    const u32 entry = segment.first + (p.upper ? segment.len - 1 - index : index), rank = rank_of(p, p.columns[entry]);
    return {root_of(p, rank), rank, entry};
}
