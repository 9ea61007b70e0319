// How a piece of an input lands in `staged`, and its blocks in a table in `finished`. A table has up to three planes:
// the scales, their roots, and the zero points.
{% import "lib/coded.wgsl" as coded %}
{% set in_f16 = a.staged.name == "f16" %}
{% if in_f16 and (a.type.is_fp8 or b.type.is_fp8) %}
{% include "matrix/fp8.wgsl" %}
{% endif %}

// For values that are exact in it. Moving halves takes one instruction for a pair, where shifting takes two.
fn as_bf16(x: vec4f) -> vec4h {
    return vec4h(bitcast<vec4h>(x.xy).yw, bitcast<vec4h>(x.zw).yw);
}

// For values that are exact in the staged type.
fn halves_of(x: vec4f) -> vec4h {
{% if in_f16 %}
    return vec4h(x);
{% else %}
    return as_bf16(x);
{% endif %}
}

// A scale that is not usual is tabulated as two factors with half its exponent each. Neither is a subnormal, and those
// of any two scales can be multiplied plainly. This gives the second, which is a power of two, after the first.
fn split(scale: f32) -> vec2f {
    let root = ((bitcast<u32>(scale) >> 1u) & 0x3f800000u) + 0x1f800000u;
    let rest = select(scale * bitcast<f32>(0x7f000000u - root), lifted(scale) * 0x1p-62f, is_subnormal(scale));
    return vec2f(rest, bitcast<f32>(root));
}

// Whether any root is not 1 in the burst at this step. It may also say so by chance, which changes no result. The step is
// kept in the padding of the first staged line.
const ROOTS = {{ pitch - 1 }}u;

fn has_roots(burst: u32) -> bool {
    return bitcast<vec2u>(staged[ROOTS]).x == burst;
}

{% for x in inputs %}
{% set n, it = x.name, x.it %}
{{ coded.blocks(n, it, is_exact) }}

alias Item_{{ n }} = vec4u;

// The first piece of a row.
fn row_{{ n }}(entry: u32, row: u32) -> u32 {
    return {{ "byte_%s(entry, row, 0u) / 16u" | format(n) if it.is_coded else "at(p.%s, entry, row, 0u) / %du" | format(n, x.len) }};
}

{% if x in tabled %}
// Neighbouring entries, which have four rows each, are neighbouring blocks.
fn tabulate_{{ n }}(column: Column, entry: u32, burst: u32) {
    var blocks = open_blocks_{{ n }}(column);
    let slot = {{ x.table }}u + entry % {{ burst // x.each }}u * {{ x.side // 4 }}u + entry / {{ burst // x.each }}u;
{% if x.scales %}
    var roots = vec4f(1.0);
    if !({% for j in range(4) %}is_usual(blocks.scales[{{ j }}]){{ " & " if not loop.last }}{% endfor %}) {
        let both = transpose(mat4x2f({% for j in range(4) %}split(blocks.scales[{{ j }}]), {% endfor %}));
        blocks.scales = both[0];
        roots = both[1];
        staged[ROOTS] = bitcast<vec4h>(vec2u(burst));
    }
    finished[slot + {{ x.plane }}u] = roots;
{% endif %}
    finished[slot] = blocks.scales{{ " / E2M1_GAIN" if is_packed and it.code == "e2m1" }};
{% if "signed" in it.code and is_packed %}
    staged[{{ zeros_table }}u + slot] = halves_of(blocks.zeros);
{% elif "signed" in it.code %}
    finished[slot + {{ 2 * x.plane }}u] = blocks.zeros;
{% endif %}
}

fn tabulated_{{ n }}(plane: u32, line: u32, step: u32) -> f32 {
    return finished[{{ x.table }}u + plane * {{ x.plane }}u + step / {{ x.each }}u * {{ x.side // 4 }}u + line / 4u][line % 4u];
}
{% endif %}

{% if not is_packed %}
// The piece is this many steps into its burst.
fn land_{{ n }}(piece: vec4u, line: u32, step: u32, is_within: bool, with_nan: bool) {
    let bits = select(vec4u(), piece, is_within);
    let slot = ({{ x.base }}u + line) * {{ pitch }}u + step % {{ depth }}u / {{ four }}u;
{% if is_exact or it.bits == 16 %}
    staged[slot] = bitcast<vec4h>(bits.xy);
    staged[slot + 1u] = bitcast<vec4h>(bits.zw);
{% elif in_f16 and it.type.is_fp8 %}
{% for i in range(4) %}
    staged[slot + {{ i }}u] = decode_word({{ it.type.kind }}, bits[{{ i }}], with_nan){{ ".xzyw" if not (a.type.is_fp8 and b.type.is_fp8) }};
{% endfor %}
{% else %}
    let zero = {{ "select(0.0, tabulated_%s(2u, line, step), is_within)" | format(n) if "signed" in it.code else "0.0" }};
{# NVFP4's blocks are shorter than a chunk. Its codes are scaled first, which is exact. #}
{% for i in range(2 if it.span == 16 else 0) %}
    let scale{{ i }} = tabulated_{{ n }}(0u, line, step + {{ 16 * i }}u);
{% endfor %}
{% for i in range(x.len // 4) %}
    staged[slot + {{ i }}u] = halves_of({{ coded.four(it, "bits", 128, 4 * i, "zero") }}{{ " * scale%d" | format(i // 4) if it.span == 16 }});
{% endfor %}
{% endif %}
}
{% endif %}
{% endfor %}

// The factors of the tile's rows, and then of its columns, take the place of the inputs.
fn set_row_factor(i: u32, factor: Unbounded) {
    staged[i] = bitcast<vec4h>(vec2u(bitcast<u32>(factor.mantissa), bitcast<u32>(factor.exponent)));
}

fn row_factor(i: u32) -> Unbounded {
    let bits = bitcast<vec2u>(staged[i]);
    return UnboundedReal(bitcast<f32>(bits.x), bitcast<i32>(bits.y));
}

// The four sums at this place in `finished`, which belong to this row and column of the tile, times their factors.
fn finished_run(place: u32, row: u32, col: u32) -> vec4f {
    let sums = {{ "vec4f(bitcast<vec4i>(finished[place]))" if is_exact else "finished[place]" }};
    let of_row = row_factor(row);
    var factors = vec4f();
    var are_plain = true;
{% for j in range(4) %}
    let of_col{{ j }} = row_factor(col + {{ tile.m + j }}u);
    are_plain &= abs(of_row.exponent + of_col{{ j }}.exponent) < 80;
    factors[{{ j }}] = of_row.mantissa * of_col{{ j }}.mantissa * power_of_two(of_row.exponent + of_col{{ j }}.exponent);
{% endfor %}
    if are_plain {
        return sums * factors;
    }
    return vec4f({% for j in range(4) %}scaled(sums[{{ j }}], of_row, of_col{{ j }}), {% endfor %});
}
