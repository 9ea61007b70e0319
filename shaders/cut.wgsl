// Finds where the tiles start; src/op/pattern.rs describes them. One invocation writes one corner.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let tile = group_index(group, groups) * GROUP + local;
    if tile > p.tiles {
        return;
    }
    var corner = vec2u(p.rows, p.entries);
    if tile < p.tiles {
        let steps = tile * TILE_STRIDE;
        {{ lib.partition("row", "p.rows", "i + offsets[i + 1u] < steps") }}
        let first = offsets[row];
        let is_inside = offsets[row + 1u] - first > LONG_ROW && steps - row > first;
        corner = select(vec2u(row, first), vec2u(row + INSIDE, steps - row), is_inside);
    }
    offsets[p.rows + 1u + 2u * tile] = corner.x;
    offsets[p.rows + 2u + 2u * tile] = corner.y;
}
