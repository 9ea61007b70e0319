// out[i] = table[i / repeat] * times + i % cycle. One invocation writes one word.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    var word = i / p.repeat;
    if p.has_table != 0u {
        word = table[word];
    }
    if word == NONE && p.has_spare != 0u {
        word = p.spare;
    }
    out[i] = select(word * p.times + i % p.cycle, NONE, word == NONE);
}
