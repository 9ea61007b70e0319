// Makes a tree of slots of each segment; src/op/family/link.rs has the arrays. One invocation writes one segment's.
//
// Each node joins the terms and earlier nodes that have the lowest levels. Only the first node is short, which gives the
// shallowest tree. The nodes' own levels never fall, so they are taken in the order that they were made.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/segment.wgsl" %}

// The level of each term that no node has taken yet.
var<workgroup> waiting: array<u32, {{ threads }}u * SEGMENT>;

// The node that gives a segment's result.
fn node_of(rank: u32, item: u32) -> u32 {
    return table[p.n + 2u + rank] - p.segments - 1u - (SEGMENT - 1u) / 3u * (root_of(rank) - item);
}

@compute @workgroup_size({{ threads }})
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * {{ threads }}u + local;
    if item >= p.segments {
        return;
    }
    let segment = segment_at(item);
    let size = segment.end - segment.begin;
    for (var i = 0u; i < size; i++) {
        waiting[i * {{ threads }}u + local] = found[term_at(segment, segment.begin + i).item];
    }
    let last = node_of(segment.rank, item);
    let first = last + 1u - max((size + 1u) / 3u, 1u);
    let fan_of_first = size - 3u * (last - first);
    var untaken = first;
    var level = 0u;
    for (var step = 0u; step < 4u * (last + 1u - first); step++) {
        let node = first + step / 4u;
        var need = NONE;
        var source = NONE;
        if node > first || step < fan_of_first {
            var lowest = vec2u(NONE, 0u);
            for (var i = 0u; i < size; i++) {
                let own = waiting[i * {{ threads }}u + local];
                lowest = select(lowest, vec2u(own, i), own < lowest.x);
            }
            if untaken < node && levels[untaken] < lowest.x {
                level = levels[untaken] + 1u;
                need = untaken;
                source = ONE;
                untaken++;
            } else {
                let term = term_at(segment, segment.begin + lowest.y);
                level = lowest.x + 1u;
                need = node_of(term.rank, term.item);
                source = term.source;
                waiting[lowest.y * {{ threads }}u + local] = NONE;
            }
        }
        // Others were told this level, which rounding may have left above the tree's.
        let final_level = select(level, found[item], node == last);
        if step % 4u == 3u {
            levels[node] = final_level;
        }
        if p.has_places == 0u {
            continue;
        }
        let slot = places[node];
        if need != NONE {
            need = places[need];
        }
        needs[4u * slot + step % 4u] = need;
        sources[4u * slot + step % 4u] = source;
        if step % 4u == 3u {
            let is_root = node == last && segment.later == 0u;
            sources[4u * p.slots + slot] = select(ONE, segment.diagonal, is_root);
            rows[slot] = select(NONE, segment.row, is_root);
            rows[p.slots + slot] = final_level;
        }
    }
}
