// Joins two triangles; src/op/family/splice.rs describes it. One invocation writes one row's length, or one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * GROUP + local;
    if item >= p.count {
        return;
    }
    var row = item;
    if p.fills != 0u {
        {{ lib.partition("found", "p.n", "offsets[i + 1u] <= item") }}
        row = found;
    }
    let span = 2u * (p.n + 1u + row);
    let len = own[span + 1u] % MIRRORED + own[span + 1u] / MIRRORED * p.with_diagonal;
    if p.fills == 0u {
        offsets[row] = len + turned[span + 1u] % MIRRORED;
        return;
    }
    let place = item - offsets[row];
    if place < len {
        columns[item] = own_columns[own[span] + place];
        sources[item] = own[span] + place;
    } else {
        columns[item] = turned_columns[turned[span] + place - len];
        sources[item] = turned_sources[turned[span] + place - len] + MIRRORED;
    }
}
