// Solves one level of independent slots. One invocation writes one slot of one column.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/slot.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * GROUP + local;
    let slot = p.first + item / p.columns;
    if slot < p.end {
        solve_slot(slot, item % p.columns);
    }
}
