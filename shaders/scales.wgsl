// scale = amax * factor and inverse * boost = 1 / scale; src/op/family/scales.rs has the limits.
// One invocation writes one of each.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    let amax = larger(0.0, read_wide(p.amax, at(p.amax, i, 0u, 0u)));
    let wanted = product(unbound(amax), unbound(read_factor(p.factor, 0u)));
    var value = bound(wanted);
    // How many binades the scale lies below the normal numbers.
    var below = 0;
    if wanted.exponent < -126 {
        value = 0x1p-126f;
        below = select(0, min(-127 - wanted.exponent, 23), p.boost.place != 0u);
    } else if wanted.exponent >= 126 {
        value = 0x1p126f;
    }
    var bits = vec3u(to_words(value) >> u32(below), to_words(1.0 / value), to_words(power_of_two(below)));
    if is_zero(amax) || !is_real_finite(amax) {
        bits = vec3u(select(0x7fc00000u, to_words(1.0), is_zero(amax)));
    }
    scale[at(p.scale, i, 0u, 0u)] = bits.x;
    inverse[at(p.inverse, i, 0u, 0u)] = bits.y;
    if p.boost.place != 0u {
        boost[at(p.boost, i, 0u, 0u)] = bits.z;
    }
}
