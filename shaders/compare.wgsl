// Zeroes a verdict if two arrays differ. One invocation looks at one word of each.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i < p.count && left[i] != right[i] && atomicLoad(&verdict[3]) != 0u {
{% for word in range(4) %}
        atomicStore(&verdict[{{ word }}], 0u);
{% endfor %}
    }
}
