// dst[i] = change(values[sources[i]]), unless the verdict holds a fault. One invocation writes one element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count || any(verdict[0] != vec4u(NONE)) {
        return;
    }
    var source = i;
    if p.sources.place != 0u {
        source = sources[p.sources.start + i];
    }
    var value = from_real(select(Real(0), Real(1), source == ONE));
    if source != NONE && source != ONE {
        value = conjugated(from_words(values[p.values.start + source % MIRRORED]), p.values.conj ^ (source / MIRRORED));
        if p.change == NEGATE {
            value = negated(value);
        }
    }
    dst[p.dst.start + i] = to_words(value);
}
