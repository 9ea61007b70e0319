{# Reading an input that may be in a block format; src/op/coded.rs has the formula. Its columns lie along k. #}
{% import "lib/macros.wgsl" as lib %}

{% macro common(sides) %}
// An element is `value * scale`, times a factor of its whole row.
struct Term {
    value: f32,
    scale: f32,
}

// Eight steps of k.
struct Run {
    low: vec4f,
    high: vec4f,
}

// The words that hold the scales and the zero points of four rows' blocks, and how many bits into them those start.
struct Column {
    scales: vec4u,
    zeros: vec4u,
    shifts: vec4u,
}

struct Blocks {
    zeros: vec4f,
    scales: vec4f,
}

// As `side_word`, with one choice of binding for all four.
fn side_words(m: Matrix, i: vec4u) -> vec4u {
{% for side in range(sides) %}
    {{ "if m.place == %du " | format(side + 1) if not loop.last }}{
        return vec4u({% for j in range(4) %}side{{ side }}[i[{{ j }}]], {% endfor %});
    }
{% endfor %}
}

// Codes j and j + 4 of a word. Their fields move to f16's places, where the subnormal stays one.
fn e2m1_pair(word: u32, j: u32) -> vec2f {
    let codes = word >> (4u * j);
    return 16384.0 * unpack2x16float(((codes << 12u) & 0x80008000u) | ((codes << 9u) & 0x0e000e00u));
}

// Code j of a word, less a zero point. Made unsigned, it stays where it is in a half of the word, as part of a mantissa.
fn integer_code(bits: u32, word: u32, j: u32, zero: f32) -> f32 {
    let place = j * bits % 16u;
    let sign = select(0u, 128u, bits == 8u);
    let units = (150u - place) << 23u;
    // With two constants, NVIDIA's compiler takes two instructions for this.
    let moved = ((word >> (j * bits / 16u * 16u)) & (((1u << bits) - 1u) << place)) ^ (units | (sign << place) | hidden_zero());
    return bitcast<f32>(moved) - (bitcast<f32>(units) + f32(sign) + zero);
}

fn scales_of(kind: u32, bits: vec4u) -> vec4f {
    if kind == F32 || kind == BF16 {
        return bitcast<vec4f>(bits << vec4u(select(16u, 0u, kind == F32)));
    }
{% for kind in ["F16", "E4M3"] %}
    if kind == {{ kind }} {
        return vec4f({% for j in range(4) %}decode({{ kind }}, bits[{{ j }}]), {% endfor %});
    }
{% endfor %}
    // The least power of two is a subnormal, and the last byte is NaN.
    let exponents = bits & vec4u(0xffu);
    return bitcast<vec4f>((exponents << vec4u(23u)) | select(vec4u(0x400000u), vec4u(0u), exponents - 1u < vec4u(254u)));
}

// Two such scales can be multiplied plainly.
fn is_usual(scale: f32) -> bool {
    return is_tame(scale) | is_zero(scale);
}

fn scaled(x: f32, first: Unbounded, second: Unbounded) -> f32 {
    return bound(product(product(first, second), unbound(x)));
}
{% endmacro %}

{# Code `j` of `word`, less the zero point `zero`. #}
{% macro value(it, word, j, zero) -%}
{% if it.code == "fp8" or not it.is_coded -%}
decode({{ it.type.kind }}, {{ word }} >> {{ 8 * j }}u)
{%- elif it.code == "e2m1" -%}
e2m1_pair({{ word }}, {{ j % 4 }}u)[{{ j // 4 }}]
{%- else -%}
integer_code({{ it.bits }}u, {{ word }}, {{ j }}u, {{ zero }})
{%- endif %}
{%- endmacro %}

{# Four codes from number `first` of those in `words`, which is a vector if it has more than 32 bits. #}
{% macro four(it, words, bits, first, zero) -%}
{% set word = words ~ "[%d]" | format(first * it.bits // 32) if bits > 32 else words -%}
vec4f({% for j in range(first, first + 4) %}{{ value(it, word, j % (32 // it.bits), zero) }}, {% endfor %})
{%- endmacro %}

{# `row_factor_NAME`, and for codes the way to blocks' zero points and scales. `fetch_blocks_NAME` only loads them, so
   nothing waits for memory until `open_blocks_NAME`. If a product `is_exact`, the scale is part of the row's factor. #}
{% macro blocks(name, it, is_exact) %}
{% if it.is_coded %}
// The rows of blocks that these rows are in.
fn block_rows_{{ name }}(rows: vec4u) -> vec4u {
    return (p.{{ name }}_first_row + rows) / p.{{ name }}_height;
}

fn block_col_{{ name }}(k: u32) -> u32 {
    return (p.{{ name }}_first_col + k) / {{ "p.%s_width" | format(name) if it.is_wider else "%du" | format(it.span) }};
}

// A row's scales and zero points are contiguous.
fn fetch_blocks_{{ name }}(entry: u32, downs: vec4u, col: u32) -> Column {
    let scales = p.{{ name }}_scales;
    let bytes = (at(scales, entry, 0u, 0u) + downs * scales.row + col) * size_of({{ it.scale_kind }}u);
    var column = Column(side_words(scales, bytes / 4u), vec4u({{ 8 if it.code == "unsigned4" else 0 }}u), bytes % 4u * 8u);
{% if it.has_zero_points %}
    let zeros = p.{{ name }}_zero_points;
    let positions = at(zeros, entry, 0u, 0u) + downs * zeros.row + col;
    column.zeros = side_words(zeros, positions / 4u);
    column.shifts |= positions % 4u * 8u * 32u;
{% endif %}
    return column;
}

fn open_blocks_{{ name }}(column: Column) -> Blocks {
    let bytes = (column.zeros >> (column.shifts / 32u)) << vec4u(24u);
    return Blocks(
        vec4f({{ "bitcast<vec4i>(bytes)" if it.code == "signed8" else "bytes" }} >> vec4u(24u)),
        scales_of({{ it.scale_kind }}u, column.scales >> (column.shifts % 32u)),
    );
}

// The zero point and the scale of a row's block.
fn block_{{ name }}(entry: u32, row: u32, col: u32) -> Term {
    let blocks = open_blocks_{{ name }}(fetch_blocks_{{ name }}(entry, block_rows_{{ name }}(vec4u(row)), col));
    return Term(blocks.zeros.x, blocks.scales.x);
}

fn row_factor_{{ name }}(entry: u32, row: u32) -> Unbounded {
    var whole = 1.0;
    if p.{{ name }}_tensor_scale.place != 0u {
        whole = read_wide(p.{{ name }}_tensor_scale, at(p.{{ name }}_tensor_scale, entry, 0u, 0u));
    }
    return {{ "product(unbound(block_%s(entry, row, 0u).scale), unbound(whole))" | format(name) if is_exact else "unbound(whole)" }};
}

// The byte that holds a code.
fn byte_{{ name }}(entry: u32, row: u32, k: u32) -> u32 {
    return at(p.{{ name }}, entry, row, 0u) + (p.{{ name }}_first_col + k) / {{ 8 // it.bits }}u;
}
{% else %}
fn row_factor_{{ name }}(entry: u32, row: u32) -> Unbounded {
    return UnboundedReal(1.0, 0);
}
{% endif %}
{% endmacro %}

{# An input that is read by `term_NAME`. #}
{% macro terms(name, it, is_exact) %}
{{ blocks(name, it, is_exact) }}

{% if it.is_coded %}
alias Item_{{ name }} = u32;

fn term_{{ name }}(entry: u32, row: u32, k: u32) -> Term {
    let col = p.{{ name }}_first_col + k;
    var group = block_col_{{ name }}(k);
    if p.{{ name }}_groups.place != 0u {
        group = side_word(p.{{ name }}_groups, at(p.{{ name }}_groups, 0u, 0u, col));
    }
    let block = block_{{ name }}(entry, row, group);
    let byte = byte_{{ name }}(entry, row, k);
    let bits = {{ name }}[byte / 4u] >> (byte % 4u * 8u{{ " + col % 2u * 4u" if it.bits == 4 }});
    return Term({{ value(it, "bits", 0, "block.value") }}, {{ "1.0" if is_exact else "block.scale" }});
}
{% else %}
{{ lib.input(name, it.type, 1) }}

fn term_{{ name }}(entry: u32, row: u32, k: u32) -> Term {
    return Term(load_{{ name }}(at(p.{{ name }}, entry, row, k)), 1.0);
}
{% endif %}
{% endmacro %}
