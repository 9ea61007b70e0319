// D = epilogue(A B) where either input is in a block format, the baseline: one invocation sums and writes one element,
// and decodes each term by itself.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/coded.wgsl" as coded %}
{% include "lib/product.wgsl" %}

{{ coded.common(sides) }}
{{ coded.terms("a", a, is_exact) }}
{{ coded.terms("b", b, is_exact) }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    {{ lib.place("group_index(group, groups) * GROUP + local", by_rows) }}
    let stretch = stretch_of(result);
    var sum = {{ "0" if is_exact else "0.0f" }};
    for (var k = stretch.first; k < stretch.first + stretch.len; k++) {
        let x = term_a(stretch.a, row, k);
        let y = term_b(stretch.b, col, k);
{% if is_exact %}
        sum += i32(x.value * y.value);
{% else %}
        if is_usual(x.scale) & is_usual(y.scale) {
            sum = fma(x.value * y.value, x.scale * y.scale, sum);
        } else {
            sum += scaled(x.value * y.value, unbound(x.scale), unbound(y.scale));
        }
{% endif %}
    }
    store_only(result, row, col, scaled(f32(sum), row_factor_a(stretch.a, row), row_factor_b(stretch.b, col)));
}
