{# The entry point's parameters. #}
{% macro builtins() -%}
@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) local: u32
{%- endmacro %}

{# A scalar argument, and `read_NAME()`. #}
{% macro factor(name, binding) %}
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}_data: array<f32>;

fn read_{{ name }}() -> f32 {
    if p.{{ name }}.on_device != 0u {
        return {{ name }}_data[p.{{ name }}.position];
    }
    return p.{{ name }}.value;
}
{% endmacro %}

{# An input, and `load_NAME(position)`, which widens `width` aligned elements to f32.
   The position is clamped, so a tile may hang over the edge of its matrix. #}
{% macro input(name, binding, type, width) %}
{% set words = width if type == "f32" else [width // 2, 1] | max %}
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<{{ "u32" if words == 1 else "vec" ~ words ~ "u" }}>;

{% set result = "f32" if width == 1 else "vec" ~ width ~ "f" %}
fn load_{{ name }}(position: u32) -> {{ result }} {
    let i = min(position, p.{{ name }}.last);
{% if type == "f32" %}
    return bitcast<{{ result }}>({{ name }}[i / {{ width }}u]);
{% elif width == 1 %}
    return unpack2x16float({{ name }}[i / 2u] >> (i % 2u * 16u)).x;
{% elif width == 2 %}
    return unpack2x16float({{ name }}[i / 2u]);
{% else %}
    let pair = {{ name }}[i / 4u];
    return vec4f(unpack2x16float(pair.x), unpack2x16float(pair.y));
{% endif %}
}
{% endmacro %}

{# `store_bits_NAME(position, bits)` for an output bound as atomic words. A narrow element shares its
   word with a neighbour that another invocation may be writing, or that lies outside the view. #}
{% macro store_bits(name) %}
fn store_bits_{{ name }}(position: u32, bits: u32) {
    if p.{{ name }}.size == 4u {
        atomicStore(&{{ name }}[position], bits);
    } else {
        let shift = position % 2u * 16u;
        atomicAnd(&{{ name }}[position / 2u], ~(0xffffu << shift));
        atomicOr(&{{ name }}[position / 2u], bits << shift);
    }
}
{% endmacro %}
