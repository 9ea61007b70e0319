// out[i] = table[numbers[i]], or without a table out[numbers[i]] = i. One invocation writes one word.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    var number: u32;
    if p.has_numbers != 0u {
        number = numbers[i];
    } else {
        number = out[i];
    }
    if p.has_table == 0u {
        out[number] = i;
        return;
    }
    if number < ONE {
        number = table[number];
    }
    out[i] = number;
}
