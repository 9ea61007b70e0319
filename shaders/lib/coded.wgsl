{# Reading an input that may be in a block format; src/op/coded.rs has the formula. Its columns lie along k. #}
{% import "lib/macros.wgsl" as lib %}

{% macro common() %}
// An element is `value * scale`, times a factor of its whole row.
struct Term {
    value: f32,
    scale: f32,
}

// Eight steps of k in one block.
struct Run {
    low: vec4f,
    high: vec4f,
    scale: f32,
}

fn e2m1_value(bits: u32) -> f32 {
    // Twice each magnitude, four bits apiece.
    let magnitude = 0.5 * f32((0xc8643210u >> (4u * (bits & 7u))) & 15u);
    return flipped(magnitude, (bits & 8u) << 28u);
}

fn signed8_value(bits: u32) -> f32 {
    return f32(bitcast<i32>(bits << 24u) >> 24u);
}

fn unsigned4_value(bits: u32) -> f32 {
    return f32(bits & 15u);
}

fn side_byte(m: Matrix, position: u32) -> u32 {
    return (side_word(m, position / 4u) >> (position % 4u * 8u)) & 0xffu;
}

fn scale_in(scales: Matrix, position: u32) -> f32 {
    if scales.kind != U8 {
        return read_any(scales, position);
    }
    // The least power of two is a subnormal, and the last byte is NaN.
    let exponent = side_byte(scales, position);
    return bitcast<f32>((exponent << 23u) | select(0u, 0x400000u, exponent == 0u || exponent == 255u));
}

fn zero_point_in(zero_points: Matrix, position: u32, usual: f32) -> f32 {
    if zero_points.place == 0u {
        return usual;
    }
    let byte = side_byte(zero_points, position);
    return select(f32(byte), signed8_value(byte), zero_points.kind == I8);
}

// Two such scales can be multiplied plainly.
fn is_usual(scale: f32) -> bool {
    return is_tame(scale) | is_zero(scale);
}

fn scaled(x: f32, first: Unbounded, second: Unbounded) -> f32 {
    return bound(product(product(first, second), unbound(x)));
}
{% endmacro %}

{# The value of the code in the low bits of `bits`. #}
{% macro value(it, bits) -%}
{{ "decode(%s, %s)" | format(it.type.kind, bits) if it.code == "fp8" else "%s_value(%s)" | format(it.code, bits) }}
{%- endmacro %}

{# `row_factor_NAME`, and either `term_NAME` or, for a kernel that takes `runs`, `run_NAME`. A run needs rows made of whole
   runs, and no list of groups. If a product `is_exact`, the scale is part of the row's factor. #}
{% macro input(name, it, runs, is_exact) %}
{% if not it.is_coded %}
{% set width = 4 if runs and it.wide else 1 %}
{{ lib.input(name, it.type, width) }}

fn row_factor_{{ name }}(entry: u32, row: u32) -> Unbounded {
    return UnboundedReal(1.0, 0);
}

{% if runs %}
fn run_{{ name }}(entry: u32, row: u32, k: u32) -> Run {
    let first = at(p.{{ name }}, entry, row, k);
    return Run(
{% for half in [0, 4] %}
        vec4f({% for j in range(half, half + 4, width) %}load_{{ name }}(first + {{ j }}u * p.{{ name }}.col), {% endfor %}),
{% endfor %}
        1.0,
    );
}
{% else %}
fn term_{{ name }}(entry: u32, row: u32, k: u32) -> Term {
    return Term(load_{{ name }}(at(p.{{ name }}, entry, row, k)), 1.0);
}
{% endif %}
{% else %}
{% set bits = 4 if it.code in ["e2m1", "unsigned4"] else 8 %}
alias Item_{{ name }} = {{ lib.words_type(bits // 4 if runs else 1) }};

// The zero point and the scale of a row's block.
fn block_{{ name }}(entry: u32, row: u32, col: u32) -> Term {
    let down = (p.{{ name }}_first_row + row) / p.{{ name }}_height;
{% if it.code in ["signed8", "unsigned4"] %}
    let zero = zero_point_in(p.{{ name }}_zero_points, at(p.{{ name }}_zero_points, entry, down, col), {{ 8 if bits == 4 else 0 }}.0);
{% else %}
    let zero = 0.0;
{% endif %}
    return Term(zero, scale_in(p.{{ name }}_scales, at(p.{{ name }}_scales, entry, down, col)));
}

fn row_factor_{{ name }}(entry: u32, row: u32) -> Unbounded {
    var whole = 1.0;
    if p.{{ name }}_tensor_scale.place != 0u {
        whole = read_wide(p.{{ name }}_tensor_scale, at(p.{{ name }}_tensor_scale, entry, 0u, 0u));
    }
    return {{ "product(unbound(block_%s(entry, row, 0u).scale), unbound(whole))" | format(name) if is_exact else "unbound(whole)" }};
}

{% set less_zero = " - block.value" if it.code in ["signed8", "unsigned4"] else "" %}
{% set scale = "1.0" if is_exact else "block.scale" %}
{% if runs %}
fn run_{{ name }}(entry: u32, row: u32, k: u32) -> Run {
    let col = p.{{ name }}_first_col + k;
    let bits = {{ name }}[at(p.{{ name }}, entry, row, 0u) / {{ bits }}u + col / 8u];
    let block = block_{{ name }}(entry, row, col / p.{{ name }}_width);
    return Run(
{% for half in range(2) %}
{% set word, first = ["bits", 16 * half] if bits == 4 else ["bits[%d]" | format(half), 0] %}
        vec4f({% for j in range(4) %}{{ value(it, "%s >> %du" | format(word, first + j * bits)) }}, {% endfor %}){{ less_zero }},
{% endfor %}
        {{ scale }},
    );
}
{% else %}
fn term_{{ name }}(entry: u32, row: u32, k: u32) -> Term {
    let col = p.{{ name }}_first_col + k;
    var group = col / p.{{ name }}_width;
    if p.{{ name }}_groups.place != 0u {
        group = side_word(p.{{ name }}_groups, at(p.{{ name }}_groups, 0u, 0u, col));
    }
    let block = block_{{ name }}(entry, row, group);
    let byte = at(p.{{ name }}, entry, row, 0u) + col / {{ 8 // bits }}u;
    let bits = {{ name }}[byte / 4u] >> (byte % 4u * 8u{{ " + col % 2u * 4u" if bits == 4 }});
    return Term({{ value(it, "bits") }}{{ less_zero }}, {{ scale }});
}
{% endif %}
{% endif %}
{% endmacro %}
