{# The entry point's parameters. #}
{% macro builtins() -%}
@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) local: u32
{%- endmacro %}

{# The type of `words` 32-bit words. #}
{% macro words_type(words) -%}
{{ "u32" if words <= 1 else "vec" ~ words ~ "u" }}
{%- endmacro %}

{# Where the rows end that the epilogue's entry may write. #}
{% macro rows_end(by_rows) -%}
{{ "rows_end" if by_rows else "p.m" }}
{%- endmacro %}

{# The `result`, `row` and `col` of an element of D, counted entry by entry and row by row. It returns if there is none. #}
{% macro place(index, by_rows) %}
    let index = {{ index }};
    let line = index / p.n;
    let result = {{ "group_of_row(line)" if by_rows else "line / p.m" }};
    if result >= p.results {
        return;
    }
    let row = line{{ " - result * p.m" if not by_rows }};
    let col = index - line * p.n;
{%- endmacro %}

{# Joins `value` over a team as a fixed tree, through the workgroup array `shared`. The first member gets the result.
   A team for which `when` is false only keeps the others company. #}
{% macro join_team(value, shared, join, team="p.team", when="true") %}
    for (var half = {{ team }} / 2u; half > 0u; half /= 2u) {
        if {{ when }} & (member - half < half) {
            {{ shared }}[local] = {{ value }};
        }
        workgroupBarrier();
        if {{ when }} & (member < half) {
            {{ value }} = {{ join }}({{ value }}, {{ shared }}[local + half]);
        }
    }
{%- endmacro %}

{# The same over a whole workgroup, with half as many barriers. #}
{% macro join_group(value, shared, join) %}
{% for quarter in [64, 16, 4, 1] %}
    if local >= {{ quarter }}u && local < {{ 4 * quarter }}u {
        {{ shared }}[local] = {{ value }};
    }
    workgroupBarrier();
    if local < {{ quarter }}u {
        let even = {{ join }}({{ value }}, {{ shared }}[local + {{ 2 * quarter }}u]);
        {{ value }} = {{ join }}(even, {{ join }}({{ shared }}[local + {{ quarter }}u], {{ shared }}[local + {{ 3 * quarter }}u]));
    }
{% endfor %}
{%- endmacro %}

{# Declares `found`: the first `i` below `len` for which `test` is false, or else `len`. It holds up to there. #}
{% macro partition(found, len, test) %}
    var {{ found }} = 0u;
    for (var left = {{ len }}; left > 0u;) {
        let i = {{ found }} + left / 2u;
        let holds = {{ test }};
        {{ found }} = select({{ found }}, i + 1u, holds);
        left = (left - u32(holds)) / 2u;
    }
{%- endmacro %}

{# An input, and `load_NAME(position)`, which widens `width` aligned elements: several only for f32 sums.
   The position is clamped, so a tile may hang over the edge of its matrix. #}
{% macro input(name, ty, width) %}
{% set bytes = ty.size * width %}
alias Item_{{ name }} = {{ words_type(bytes // 4) }};

fn bits_{{ name }}(position: u32) -> {{ words_type(bytes // 4) }} {
    let i = min(position, p.{{ name }}.last);
{% if bytes < 4 %}
    return {{ name }}[i / {{ 4 // ty.size }}u] >> (i % {{ 4 // ty.size }}u * {{ 8 * ty.size }}u);
{% else %}
    return {{ name }}[i / {{ width }}u];
{% endif %}
}

{% set result = "Num" if width == 1 else "vec" ~ width ~ "f" %}
fn widen_{{ name }}(bits: {{ words_type(bytes // 4) }}) -> {{ result }} {
{% if not ty.is_narrow and width == 1 %}
    return conjugated(from_words(bits), p.{{ name }}.conj);
{% else %}
    return {{ result }}({{ unpack(ty, "bits", bytes, 0, width) }});
{% endif %}
}

fn load_{{ name }}(position: u32) -> {{ result }} {
    return widen_{{ name }}(bits_{{ name }}(position));
}
{% endmacro %}

{# `count` elements from element `first` of the `bytes` bytes in `bits`, as a list of f32. #}
{% macro unpack(ty, bits, bytes, first, count) -%}
{% for i in range(first, first + count) -%}
decode({{ ty.kind }}, {{ bits }}{{ "[%d]" | format(i * ty.size // 4) if bytes > 4 }} >> {{ i * ty.size % 4 * 8 }}u),
{%- endfor %}
{%- endmacro %}

{# `store_bits_NAME(position, size, bits)` for an output bound as atomic words. A narrow element shares
   its word with neighbours that other invocations may be writing, or that lie outside the view. #}
{% macro store_bits(name) %}
fn store_bits_{{ name }}(position: u32, size: u32, bits: u32) {
    if size == 4u {
        atomicStore(&{{ name }}[position], bits);
    } else {
        let byte = position * size;
        let mask = (1u << (8u * size)) - 1u;
        atomicAnd(&{{ name }}[byte / 4u], ~(mask << (byte % 4u * 8u)));
        atomicOr(&{{ name }}[byte / 4u], (bits & mask) << (byte % 4u * 8u));
    }
}
{% endmacro %}

{# An input read in blocks of four rows by `run` steps of k. `fetch_NAME(corner)` only loads one, so nothing
   waits for memory until `block_NAME` makes a vector of rows for each step. #}
{% macro blocks(name, fetch, run) %}
{% set width = (run if fetch.along_k else 4) if fetch.wide else 1 %}
{% set loads = 4 * run // width %}
{{ input(name, fetch.type, width) }}

{# Not an alias: naga's HLSL would define a constructor for each input's, under one name. #}
{% set fetched = "array<%s, %d>" | format(words_type(fetch.type.size * width // 4), loads) %}
fn fetch_{{ name }}(corner: u32) -> {{ fetched }} {
    return {{ fetched }}(
{% for i in range(loads) %}
{% set row, k = [i % 4, i // 4] if not fetch.wide else [i, 0] if fetch.along_k else [0, i] %}
        bits_{{ name }}(corner + {{ row }}u * p.{{ name }}.row + {{ k }}u * p.{{ name }}.col),
{% endfor %}
    );
}

fn block_{{ name }}(fetched: {{ fetched }}) -> array<Quad, {{ run }}> {
{% for i in range(loads) %}
    let x{{ i }} = widen_{{ name }}(fetched[{{ i }}]);
{% endfor %}
    return array<Quad, {{ run }}>(
{% for k in range(run) %}
{% if not fetch.wide %}
        quad({% for row in range(4) %}x{{ 4 * k + row }}, {% endfor %}),
{% elif fetch.along_k %}
        vec4f({% for row in range(4) %}x{{ row }}{{ "[%d]" | format(k) if run > 1 }}, {% endfor %}),
{% else %}
        x{{ k }},
{% endif %}
{% endfor %}
    );
}
{% endmacro %}
