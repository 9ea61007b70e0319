// Lowers the verdict to the first rows whose diagonal entry is missing or zero, or without sources to the first
// row with a value that is not finite. One invocation looks at one entry.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    if p.sources.place == 0u {
        if !is_finite(from_words(values[p.values.start + i])) {
            let entry = i;
            {{ lib.partition("next", "p.offsets", "rows[p.rows.start + i] <= entry") }}
            atomicMin(&verdict[NOT_FINITE], next - 1u);
        }
        return;
    }
    let source = sources[p.sources.start + i];
    if source == ONE || (source != NONE && !is_zero(from_words(values[p.values.start + source]))) {
        return;
    }
    var row = i;
    if p.rows.place != 0u {
        row = rows[p.rows.start + i];
    }
    atomicMin(&verdict[select(ZERO, MISSING, source == NONE)], row);
}
