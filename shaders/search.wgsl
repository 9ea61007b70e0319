// Binary searches; src/op/family/search.rs describes them. One invocation writes one word.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * GROUP + local;
    if item >= p.count {
        return;
    }
    var needle = item;
    if p.has_needles != 0u {
        needle = needles[item];
    }
    {{ lib.partition("below", "p.len", "sorted[i] < needle + p.finds_run") }}
    found[item] = below - p.finds_run;
}
