// Puts each node of a triangle in its slot; src/op/family/link.rs has the arrays. One invocation writes one slot.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

// Walks towards the diagonal from the triangle's end of the row. A row that is too long gets no number.
fn read_row(row: u32) -> Node {
    var node = Node(row, NONE, array(NONE, NONE, NONE, NONE), array(NONE, NONE, NONE, NONE));
    let first = offsets[row];
    let len = offsets[row + 1u] - first;
{% for i in range(5) %}
    if {{ i }}u < len {
        let entry = first + select({{ i }}u, len - {{ i + 1 }}u, p.upper != 0u);
        let column = columns[entry];
        if column == row {
            node.diagonal = entry;
        } else if (column > row) == (p.upper != 0u) {
            {{ "node.number = NONE;" if loop.last else "node.sources[%d] = entry; node.needs[%d] = column;" | format(i, i) }}
        }
    }
{% endfor %}
    return node;
}

fn level_of(slot: u32) -> u32 {
    var level = 0u;
    for (var len = p.levels; len > 1u; len -= len / 2u) {
        level += select(0u, len / 2u, places[p.slots + level + len / 2u] <= slot);
    }
    return level;
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * GROUP + local;
    if item >= p.read + p.listed_count {
        return;
    }
    var node: Node;
    if item < p.read {
        node = read_row(item);
    } else {
        node = listed[item - p.read];
    }
    if node.number == NONE {
        return;
    }
    let slot = places[node.number];
    var needed = vec4u(NONE);
{% for i in range(4) %}
    if node.needs[{{ i }}] != NONE {
        needed[{{ i }}] = places[node.needs[{{ i }}]];
    }
    sources[4u * slot + {{ i }}u] = node.sources[{{ i }}];
{% endfor %}
    needs[slot] = needed;
    sources[4u * p.slots + slot] = node.diagonal;
    rows[slot] = select(NONE, node.number, node.number < p.n);
    rows[p.slots + slot] = level_of(slot);
}
