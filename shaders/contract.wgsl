// out[i,j] += the sum of A[i,k] B[k,j] over some entries of A's row. One invocation takes one sum.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% import "lib/rows.wgsl" as rows %}

{{ rows.row_of("p.rows + 1u") }}

{{ rows.find("b_offsets", "b_columns") }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let place = group_index(group, groups) * GROUP + local;
    if place >= p.entries {
        return;
    }
    let row = row_of(place);
    let column = columns[place];
    let first = offsets[row] + p.skipped;
    let end = min(first + p.taken, offsets[row + 1u]);
    var sum = from_words(out[place]);
    for (var entry = first; entry < end; entry++) {
        let k = a_columns[entry];
        if k != NONE {
            let other = find(k, column);
            if other != NONE {
                sum = multiply_add(from_words(a_values[entry]), from_words(b_values[other]), sum);
            }
        }
    }
    out[place] = to_words(sum);
}
