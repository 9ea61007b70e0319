// out = I - damping F; src/op/family/damp.rs defines F. One invocation takes one row.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let row = group_index(group, groups) * GROUP + local;
    if row >= p.rows || offsets[row + 1u] - offsets[row] > p.longest {
        return;
    }
    let factor = -read_factor(p.damping, 0u);
    var dropped = Num();
    var diagonal = NONE;
    for (var entry = offsets[row]; entry < offsets[row + 1u]; entry++) {
        let term = multiply(factor, from_words(values[entry]));
        out[entry] = to_words(term);
        diagonal = select(diagonal, entry, columns[entry] == row);
        if kept[entry] == NONE {
            dropped = multiply_add(term, from_words(guide[columns[entry]]), dropped);
        }
    }
    if diagonal == NONE {
        return;
    }
    var value = from_real(Real(1)) + from_words(out[diagonal]);
    if !is_zero(dropped) && !is_zero(from_words(guide[row])) {
        value += plain_quotient(dropped, from_words(guide[row]));
    }
    out[diagonal] = to_words(value);
}
