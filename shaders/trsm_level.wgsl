// Solves one level of independent slots. One invocation writes one slot of one column.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/slot.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * GROUP + local;
    let own = p.first + item / p.columns;
    let column = item % p.columns;
    if own >= p.end {
        return;
    }
    let slot = load_slot(own);
    let alpha = read_factor(p.alpha, 0u);
    var needed = Four();
{% for i in range(4) %}
    if slot.needs[{{ i }}] != NONE {
        needed[{{ i }}] = work[place_of(slot.needs[{{ i }}], column)];
    }
{% endfor %}
    let value = value_of(slot, alpha, start_of(slot, alpha, load_rhs(slot.row, column, alpha)), needed);
    work[place_of(own, column)] = value;
    store_x(slot.row, column, value);
}
