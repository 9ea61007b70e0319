// dst[i] = pattern. One invocation writes 16 bytes.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    if index < p.count {
        dst[index] = p.pattern;
    }
}
