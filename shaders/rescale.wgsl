// out[i,j] = values[i,j] * above[j] / below[i], plus a shift on the diagonal. One invocation writes one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% import "lib/rows.wgsl" as rows %}

{{ rows.row_of("0u") }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let entry = group_index(group, groups) * GROUP + local;
    if entry >= p.entries {
        return;
    }
    let row = row_of(entry);
    let column = columns[entry];
    var source = entry;
    if p.has_sources != 0u {
        source = sources[entry];
    }
    var value = conjugated(from_words(values[source]), p.has_sources);
    if p.above.place != 0u {
        value = multiply(value, from_words(above[p.above.start + column]));
    }
    if p.below.place != 0u {
        let divisor = from_words(below[p.below.start + row]);
        if !is_zero(divisor) {
            value = divide(value, divisor);
        }
    }
    if column == row {
        value += read_factor(p.shift, 0u);
    }
    out[entry] = to_words(value);
}
