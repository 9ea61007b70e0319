// D = epilogue(A B), the baseline: one invocation sums and writes one element, whatever the strides.
// Workgroups run across entries, which also suits large batches of tiny products.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}
{{ lib.input("a", 4, input, 1) }}
{{ lib.input("b", 5, input, 1) }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    let result = index / (p.m * p.n);
    if result >= p.results {
        return;
    }
    let row = index / p.n % p.m;
    let col = index % p.n;
    let stretch = stretch_of(result);
    var a_at = at(p.a, stretch.entry, row, stretch.first);
    var b_at = at(p.b, stretch.entry, col, stretch.first);
    var sum = 0.0;
    var left = stretch.len;
    for (; left >= {{ tile.k }}u; left -= {{ tile.k }}u) {
{% for _ in range(tile.k) %}
        sum = fma(load_a(a_at), load_b(b_at), sum);
        a_at += p.a.col;
        b_at += p.b.col;
{% endfor %}
    }
    for (; left > 0u; left--) {
        sum = fma(load_a(a_at), load_b(b_at), sum);
        a_at += p.a.col;
        b_at += p.b.col;
    }
    begin_epilogue();
    store_one(result, row, col, sum);
}
