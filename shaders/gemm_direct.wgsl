// D = epilogue(A B), the baseline: one invocation sums and writes one element, whatever the strides.
// Workgroups run across entries, which also suits large batches of tiny products.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}
{{ lib.input("a", a.type, 1) }}
{{ lib.input("b", b.type, 1) }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    {{ lib.place("group_index(group, groups) * GROUP + local", by_rows) }}
    let stretch = stretch_of(result);
    var a_at = at(p.a, stretch.a, row, stretch.first);
    var b_at = at(p.b, stretch.b, col, stretch.first);
    var sum = Num();
    var left = stretch.len;
    for (; left >= {{ tile.k }}u; left -= {{ tile.k }}u) {
{% for _ in range(tile.k) %}
        sum = multiply_add(load_a(a_at), load_b(b_at), sum);
        a_at += p.a.col;
        b_at += p.b.col;
{% endfor %}
    }
    for (; left > 0u; left--) {
        sum = multiply_add(load_a(a_at), load_b(b_at), sum);
        a_at += p.a.col;
        b_at += p.b.col;
    }
    store_only(result, row, col, sum);
}
