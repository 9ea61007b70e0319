// dst[i] = pattern. One invocation writes 16 bytes.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

struct Params {
    grid: Grid,
    pattern: vec4u,
    count: u32,
}

@group(0) @binding(1) var<storage, read_write> dst: array<vec4u>;

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    if index < p.count {
        dst[index] = p.pattern;
    }
}
