// D = epilogue(A) for an A in a block format. One invocation writes one element, or one aligned run of four.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/coded.wgsl" as coded %}
{% include "lib/epilogue.wgsl" %}

{{ coded.common(sides) }}
{{ coded.terms("a", a, false) }}

fn element(entry: u32, row: u32, col: u32) -> f32 {
    let term = term_a(entry, row, col);
    if is_usual(term.scale) && p.a_tensor_scale.place == 0u {
        return term.value * term.scale;
    }
    return scaled(term.value, unbound(term.scale), row_factor_a(entry, row));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    {{ lib.place("(group_index(group, groups) * GROUP + local) * %du" | format(4 if quads else 1), false) }}
    begin_epilogue(result);
{% if quads %}
    store_quad(row, col, Quad({% for j in range(4) %}element(result, row, col + {{ j }}u), {% endfor %}));
{% else %}
    store_one(row, col, element(result, row, col));
{% endif %}
    end_epilogue();
}
