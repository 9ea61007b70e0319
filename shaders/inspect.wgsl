// Checks the order of compressed rows. One invocation looks at one offset and one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * GROUP + local;
    var is_tidy = true;
    if item <= p.rows {
        let first = offsets[item];
        let end = offsets[min(item + 1u, p.rows)];
        is_tidy = first <= end && (item > 0u || first == 0u) && (item < p.rows || first == p.entries);
        if end - first > LONG_ROW {
            atomicMin(&findings[HAS_LONG_ROW], 0u);
        }
    }
    // Only the first entry of a row may fail to be right of the one before it.
    if item > 0u && item < p.entries && columns[item] <= columns[item - 1u] {
        {{ lib.partition("row", "p.rows", "offsets[i] < item") }}
        is_tidy = is_tidy && offsets[row] == item;
    }
    if !is_tidy {
        atomicMin(&findings[UNTIDY], 0u);
    }
}
