// The weight of each entry; src/op/family/weigh.rs defines it. One invocation takes one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% import "lib/rows.wgsl" as rows %}

{{ rows.row_of("0u") }}

{{ rows.find("offsets", "columns") }}

// `|value|² above / below`, in an order whose steps are entries of A or of M.
fn weight(value: Num, above: Real, below: Real) -> f32 {
    if is_real_zero(below) {
        return 0.0;
    }
    return f32(min(real_part(multiply(conjugated(value, 1u), value * above / below)), Real(1e30)));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let entry = group_index(group, groups) * GROUP + local;
    if entry >= p.entries {
        return;
    }
    let value = from_words(values[entry]);
    if p.diagonal.place == 0u {
        weights[entry] = bitcast<u32>(weight(value, Real(1), Real(1)));
        return;
    }
    let row = row_of(entry);
    let column = columns[entry];
    let own = from_words(diagonal[p.diagonal.start + row]);
    let other = from_words(diagonal[p.diagonal.start + column]);
    let place = find(column, row);
    var mirrored = Num();
    if place != NONE {
        mirrored = from_words(values[place]);
    }
    var forth = value;
    var back = weight(mirrored, magnitude(other), magnitude(own));
    if p.of_skew != 0u {
        forth -= plain_quotient(conjugated(multiply(mirrored, other), 1u), own);
        back = 0.0;
    }
    weights[entry] = bitcast<u32>(max(weight(forth, magnitude(own), magnitude(other)), back));
}
