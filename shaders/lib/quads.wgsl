{# Loading and storing four neighbours of a row of `p.n` elements, from a column that is a multiple of four.
   `access` is a `QuadAccess` of src/op/family/multiply.rs. #}
{% import "lib/macros.wgsl" as lib %}

{# `load_quad_NAME`. Whatever it gives for columns past the row's end must not be used. #}
{% macro input(name, access) %}
{{ lib.input(name, access.type, 4 if access.wide else 1) }}

fn load_quad_{{ name }}(entry: u32, row: u32, col: u32) -> Quad {
    let first = at(p.{{ name }}, entry, row, col);
{% if access.wide %}
    return load_{{ name }}(first);
{% else %}
    return quad({% for i in range(4) %}load_{{ name }}(first + {{ i }}u * p.{{ name }}.col), {% endfor %});
{% endif %}
}
{% endmacro %}

{# Word `word` of four narrow elements, from their codes. #}
{% macro packed(ty, word) -%}
{% for i in range(4 // ty.size) %}{{ " | " if i > 0 }}(code{{ word * 4 // ty.size + i }} << {{ 8 * ty.size * i }}u){% endfor %}
{%- endmacro %}

{# `store_quad_NAME`, for a column within the row. It stores nothing past the row's end. #}
{% macro output(name, access) %}
{% set ty = access.type %}
alias Item_{{ name }} = {{ lib.words_type(ty.size) if access.wide else "atomic<u32>" if ty.is_narrow else "Words" }};
{% if ty.is_narrow and not access.wide %}
{{ lib.store_bits(name) }}
{% endif %}

fn store_quad_{{ name }}(entry: u32, row: u32, col: u32, values: Quad) {
    let first = at(p.{{ name }}, entry, row, col);
{% for i in range(4) %}
    let code{{ i }} = {{ "encode(%s, " | format(ty.kind) if ty.is_narrow else "to_words(" }}values[{{ i }}]);
{% endfor %}
{% if access.wide %}
    {{ name }}[first / 4u] = {{ lib.words_type(ty.size) }}({% for word in range(ty.size) %}{{ packed(ty, word) }}, {% endfor %});
{% else %}
{% if ty.is_narrow %}
    // Whole words are shared with nobody.
    if p.{{ name }}.col == 1u && col + 3u < p.n && first % {{ 4 // ty.size }}u == 0u {
{% for word in range(ty.size) %}
        atomicStore(&{{ name }}[first / {{ 4 // ty.size }}u + {{ word }}u], {{ packed(ty, word) }});
{% endfor %}
        return;
    }
{% endif %}
{% for i in range(4) %}
    if col + {{ i }}u < p.n {
{% if ty.is_narrow %}
        store_bits_{{ name }}(first + {{ i }}u * p.{{ name }}.col, {{ ty.size }}u, code{{ i }});
{% else %}
        {{ name }}[first + {{ i }}u * p.{{ name }}.col] = code{{ i }};
{% endif %}
    }
{% endfor %}
{% endif %}
}
{% endmacro %}
