{# The entry point's parameters. #}
{% macro builtins() -%}
@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) local: u32
{%- endmacro %}

{# The type of `words` 32-bit words. #}
{% macro words_type(words) -%}
{{ "u32" if words <= 1 else "vec" ~ words ~ "u" }}
{%- endmacro %}

{# The bindings of the lesser inputs, and the functions that read them. #}
{% macro sides(first, count) %}
{% for i in range(count) %}
@group(0) @binding({{ first + i }}) var<storage, read> side{{ i }}: array<u32>;
{% endfor %}

fn side_word(m: Matrix, i: u32) -> u32 {
{% for i in range(count - 1) %}
    if m.place == {{ i + 1 }}u {
        return side{{ i }}[i];
    }
{% endfor %}
    return side{{ count - 1 }}[i];
}

// An element of the compute type.
fn read_wide(m: Matrix, position: u32) -> Num {
    return conjugated(from_words(Words({% for i in range(number.size // 4) %}side_word(m, position * {{ number.size // 4 }}u + {{ i }}u), {% endfor %})), m.conj);
}

// An element of any type that computes in it.
fn read_any(m: Matrix, position: u32) -> Num {
{% if number.name == "f32" %}
    let byte = position * size_of(m.kind);
    return decode(m.kind, side_word(m, byte / 4u) >> (byte % 4u * 8u));
{% else %}
    return read_wide(m, position);
{% endif %}
}

fn host_value(factor: Factor) -> Num {
    return from_words(factor.{{ "single" if number.real == "f32" else "double" }}.{{ "xyzw"[:number.size // 4] }});
}

fn read_factor(factor: Factor, entry: u32) -> Num {
    if factor.m.place != 0u {
        return read_wide(factor.m, at(factor.m, entry, 0u, 0u));
    }
    return host_value(factor);
}

// One column of an entry's row in a table, or the entry itself if there is no table.
fn listed(table: Matrix, entry: u32, column: u32) -> u32 {
    if table.place == 0u {
        return entry;
    }
    return side_word(table, 2u * at(table, entry, 0u, column));
}
{% endmacro %}

{# An input, and `load_NAME(position)`, which widens `width` aligned elements: several only for f32 sums.
   The position is clamped, so a tile may hang over the edge of its matrix. #}
{% macro input(name, binding, ty, width) %}
{% set bytes = ty.size * width %}
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<{{ words_type(bytes // 4) }}>;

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
{% if ty.size >= 4 and width == 1 %}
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
decode({{ ty.kind }}u, {{ bits }}{{ "[%d]" | format(i * ty.size // 4) if bytes > 4 }} >> {{ i * ty.size % 4 * 8 }}u),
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
{% macro blocks(name, binding, fetch, run) %}
{% set width = (run if fetch.along_k else 4) if fetch.wide else 1 %}
{% set loads = 4 * run // width %}
{{ input(name, binding, fetch.ty, width) }}

alias Fetched_{{ name }} = array<{{ words_type(fetch.ty.size * width // 4) }}, {{ loads }}>;

fn fetch_{{ name }}(corner: u32) -> Fetched_{{ name }} {
    return Fetched_{{ name }}(
{% for i in range(loads) %}
{% set row, k = [i % 4, i // 4] if not fetch.wide else [i, 0] if fetch.along_k else [0, i] %}
        bits_{{ name }}(corner + {{ row }}u * p.{{ name }}.row + {{ k }}u * p.{{ name }}.col),
{% endfor %}
    );
}

fn block_{{ name }}(fetched: Fetched_{{ name }}) -> array<Quad, {{ run }}> {
{% for i in range(loads) %}
    let x{{ i }} = widen_{{ name }}(fetched[{{ i }}]);
{% endfor %}
    return array<Quad, {{ run }}>(
{% for k in range(run) %}
{% if not fetch.wide %}
        quad({% for row in range(4) %}x{{ 4 * k + row }}, {% endfor %}),
{% elif fetch.along_k %}
        vec4f({% for row in range(4) %}x{{ row }}[{{ k }}], {% endfor %}),
{% else %}
        x{{ k }},
{% endif %}
{% endfor %}
    );
}
{% endmacro %}
