// Finds what each level asks of a factorisation; src/op/family/survey.rs has the words. One invocation looks at one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

// Most rows are alike, so most need no write.
fn raise_to(word: u32, value: u32) {
    if value > atomicLoad(&demands[word]) {
        atomicMax(&demands[word], value);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let entry = group_index(group, groups) * GROUP + local;
    if entry >= p.entries || columns[entry] >= entry_rows[entry] {
        return;
    }
    let row = entry_rows[entry];
    let k = columns[entry];
    let own = offsets[row + 1u] - entry - 1u;
    let other = offsets[k + 1u] - diagonal[k] - 1u;
    raise_to(3u * levels[row], diagonal[row] - offsets[row]);
    raise_to(3u * levels[row] + 1u, min(own, other));
    raise_to(3u * levels[row] + 2u, max(own, other));
}
