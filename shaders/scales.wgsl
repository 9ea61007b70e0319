// scale = amax * factor and inverse = 1 / scale. One invocation writes one of each.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

struct Params {
    grid: Grid,
    scale: Matrix,
    inverse: Matrix,
    amax: Matrix,
    factor: Factor,
    count: u32,
}

@group(0) @binding(1) var<storage, read_write> scale: array<u32>;
@group(0) @binding(2) var<storage, read_write> inverse: array<u32>;
{{ lib.sides(3, 2) }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    let amax = larger(0.0, read_wide(p.amax, at(p.amax, i, 0u, 0u)));
    let value = clamp(amax * read_factor(p.factor, 0u), 0x1p-126f, 0x1p126f);
    var bits = bitcast<vec2u>(select(vec2f(value, 1.0 / value), vec2f(1.0), is_zero(amax)));
    if to_words(amax) >= 0x7f800000u {
        bits = vec2u(0x7fc00000u);
    }
    scale[at(p.scale, i, 0u, 0u)] = bits.x;
    inverse[at(p.inverse, i, 0u, 0u)] = bits.y;
}
