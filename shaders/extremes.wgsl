// Lowers two words by the magnitude of each element; src/op/family/extremes.rs says how. One invocation takes one element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

fn lower(index: u32, word: u32) {
    // Few elements change it, and a load is cheaper.
    if word < atomicLoad(&found[index]) {
        atomicMin(&found[index], word);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    let top = top_word(magnitude(from_words(x[at(p.x, 0u, i, 0u)]))) & ~SIGN;
    lower(p.first, top);
    lower(p.first + 1u, ~top);
}
