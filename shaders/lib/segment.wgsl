// The segments of a triangle's rows, and their terms; src/op/family/split.rs describes them.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

struct Segment {
    rank: u32,
    row: u32,
    // The row's entries in the strict triangle, and its diagonal one.
    first: u32,
    len: u32,
    diagonal: u32,
    // The row's first segment, how many it has before its root, and how many of them all come after this one.
    base: u32,
    parts: u32,
    later: u32,
    // Its stretch of the row's list of terms.
    begin: u32,
    end: u32,
}

fn rank_of(row: u32) -> u32 {
    return select(row, p.n - 1u - row, p.upper != 0u);
}

// The root of a row. Most matrices have no other segments.
fn root_of(rank: u32) -> u32 {
    if p.segments == p.n {
        return rank;
    }
    return table[rank + 1u] - 1u;
}

fn segment_at(item: u32) -> Segment {
    var rank = item;
    if p.segments != p.n {
        {{ lib.partition("found", "p.n", "table[i + 1u] <= item") }}
        rank = found;
    }
    let row = rank_of(rank);
    let first = table[2u * (p.n + 1u + row)];
    let marked = table[2u * (p.n + 1u + row) + 1u];
    let len = marked % MIRRORED;
    let diagonal = select(NONE, select(first + len, first - 1u, p.upper != 0u), marked >= MIRRORED);
    let parts = (max(len, 2u) - 2u) / (SEGMENT - 1u);
    let later = root_of(rank) - item;
    let end = len + parts - SEGMENT * later;
    return Segment(rank, row, first, len, diagonal, item + later - parts, parts, later, max(end, SEGMENT) - SEGMENT, end);
}

struct Term {
    // The segment whose result it needs, and that segment's row.
    item: u32,
    rank: u32,
    // An entry, or ONE.
    source: u32,
}

fn term_at(segment: Segment, place: u32) -> Term {
    let far = segment.len - select(0u, NEAR_ENTRIES, segment.parts > 0u);
    if place - far < segment.parts {
        return Term(segment.base + place - far, segment.rank, ONE);
    }
    let index = place - select(0u, segment.parts, place >= far);
    let entry = segment.first + select(index, segment.len - 1u - index, p.upper != 0u);
    let rank = rank_of(columns[entry]);
    return Term(root_of(rank), rank, entry);
}
