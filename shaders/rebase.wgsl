// out[first + i] = given[i] - base, if that is below the limit. A negative index counts as too large.
// One invocation writes one word.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    let words = size_of(p.given.kind) / 4u;
    let position = at(p.given, 0u, i, 0u) * words;
    let index = given[position] - p.base;
    let is_valid = index < p.limit && given[position] < MIRRORED && (words == 1u || given[position + words - 1u] == 0u);
    if !is_valid {
        atomicMin(&findings[UNTIDY], 0u);
    }
    out[p.first + i] = select(0u, index, is_valid);
}
