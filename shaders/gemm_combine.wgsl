// D = epilogue(sum of the partial products, in order). One invocation writes one element.
{% include "lib/common.wgsl" %}
{% include "lib/epilogue.wgsl" %}
{% import "lib/macros.wgsl" as lib %}

struct Params {
    d: Matrix,
    alpha: Factor,
    beta: Factor,
    count: u32,
    m: u32,
    n: u32,
    parts: u32,
}

@group(0) @binding(4) var<storage, read> partials: array<f32>;

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    let area = p.m * p.n;
    let entry = index / area;
    if entry >= p.count {
        return;
    }
    let element = index % area;
    var sum = 0.0;
    for (var part = 0u; part < p.parts; part++) {
        sum += partials[(entry * p.parts + part) * area + element];
    }
    begin_epilogue();
    store_one(entry, element / p.n, element % p.n, sum);
}
