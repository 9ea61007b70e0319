// Writes the table of a triangle; src/op/family/split.rs describes it. One invocation writes one row's words.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let row = group_index(group, groups) * GROUP + local;
    if row >= p.n {
        return;
    }
    let first = offsets[row];
    let all = offsets[row + 1u] - first;
    {{ lib.partition("lower", "all", "columns[first + i] < row") }}
    let has_diagonal = u32(lower < all && columns[first + lower] == row);
    let is_upper = p.upper != 0u;
    let len = select(lower, all - lower - has_diagonal, is_upper);
    let rank = select(row, p.n - 1u - row, is_upper);
    table[rank] = (max(len, 2u) - 2u) / (SEGMENT - 1u) + 1u;
    table[p.n + 1u + rank] = max((len + 1u) / 3u, 1u);
    table[2u * (p.n + 1u + row)] = first + select(0u, all - len, is_upper);
    table[2u * (p.n + 1u + row) + 1u] = len + has_diagonal * MIRRORED;
    diagonal[row] = select(NONE, first + lower, has_diagonal != 0u);
    if has_diagonal == 0u && row < atomicLoad(&missing[0]) {
        atomicMin(&missing[0], row);
    }
}
