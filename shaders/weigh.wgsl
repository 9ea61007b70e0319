// The weight of each entry; src/op/family/weigh.rs defines it. One invocation takes one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% import "lib/rows.wgsl" as rows %}

{{ rows.row_of("0u") }}

{{ rows.find("offsets", "columns") }}

// `|value|² above / below`, in an order whose steps are entries of A or of M.
fn weight(entry: u32, above: Real, below: Real) -> f32 {
    if entry == NONE || is_real_zero(below) {
        return 0.0;
    }
    let value = from_words(values[entry]);
    return f32(min(real_part(multiply(conjugated(value, 1u), value * above / below)), Real(1e30)));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let entry = group_index(group, groups) * GROUP + local;
    if entry >= p.entries {
        return;
    }
    if p.diagonal.place == 0u {
        weights[entry] = bitcast<u32>(weight(entry, Real(1), Real(1)));
        return;
    }
    let row = row_of(entry);
    let column = columns[entry];
    let own = magnitude(from_words(diagonal[p.diagonal.start + row]));
    let other = magnitude(from_words(diagonal[p.diagonal.start + column]));
    weights[entry] = bitcast<u32>(max(weight(entry, own, other), weight(find(column, row), other, own)));
}
