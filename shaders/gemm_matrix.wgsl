// D = epilogue(A B) on cooperative matrices, f16 or FP8 in and f32 sums. A workgroup writes one tile of D,
// and each subgroup keeps its share as square fragments. Assumes subgroups of exactly {{ subgroup }}.
//
// Each input is staged the way round it lies in memory, in pieces of eight elements. The next tiles wait
// in registers meanwhile, and FP8 is decoded to f16 as it lands. Edges are handled as in gemm_registers.wgsl.
enable f16;
enable wgpu_cooperative_matrix;
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

{% set f = share.k %}
{% set down, across = share.m // f, share.n // f %}
{# The flattest tile has too little to compute while one tile is on its way, and the registers for more. #}
{% set ahead = 1 if down * across > 1 else 3 %}
{% set subgroups = threads // subgroup %}
{# Pitches count vectors of four halves. #}
{% set a_pitch, b_pitch = a.pitch // 4, b.pitch // 4 %}
{% set a_len, b_len = tile.m * tile.k // a.lines, tile.n * tile.k // b.lines %}
{% set inputs = [
    {"name": "a", "fetch": a, "origin": "tile.row", "lines": a.lines, "pitch": a_pitch, "base": 0,
     "pieces": a_len // 8, "sweep": threads // (a_len // 8)},
    {"name": "b", "fetch": b, "origin": "tile.col", "lines": b.lines, "pitch": b_pitch, "base": a.lines * a_pitch,
     "pieces": b_len // 8, "sweep": threads // (b_len // 8)},
] %}

alias Left = coop_mat{{ f }}x{{ f }}<f16, A>;
alias Right = coop_mat{{ f }}x{{ f }}<f16, B>;
alias Sums = coop_mat{{ f }}x{{ f }}<f32, C>;

// The scalar must be the fragments' own: loading them through other types validates, then misbehaves.
var<workgroup> staged: array<vec4h, {{ a.lines * a_pitch + b.lines * b_pitch }}>;
var<workgroup> finished: array<vec4f, {{ subgroups * f * f // 4 }}>;
{% if tabulates %}
var<workgroup> table: array<vec4f, {{ tile.m + tile.n }}>;
{% endif %}

// The high bytes of a word's two halves, as f16. Every FP8 value is exact in f16. The known-answer test
// has subnormals, since this relies on their not being flushed. NaN is right only if `with_nan`.
fn decode_pair(kind: u32, word: u32, with_nan: bool) -> vec2h {
    const BOTH = 0x10001u;
    var bits = word & (0xff00u * BOTH);
    if kind == E4M3 || kind == E4M3FNUZ {
        bits = (word & (0x8000u * BOTH)) | ((word >> 1u) & (0x3f80u * BOTH));
    }
    if with_nan {
        bits |= ((nan_marks(kind, word) >> 8u) & (0x80u * BOTH)) * 0xfcu;
    }
    if kind != E4M3 && kind != E4M3FNUZ && kind != E5M2 {
        // Moving bits is not enough for any other: E5M2FNUZ's top exponent is an ordinary one, where f16's is not.
        return vec2h(vec2f(decode(kind, word >> 8u), decode(kind, word >> 24u)));
    }
    return bitcast<vec2h>(bits) * select(select(128.0h, 256.0h, kind == E4M3), 1.0h, kind == E5M2);
}

// The top bit of each byte that is a NaN of a type with four exponent bits. Other bits are arbitrary.
fn nan_marks(kind: u32, word: u32) -> u32 {
    let magnitudes = word & 0x7f7f7f7fu;
    return select(select(0u, magnitudes + 0x01010101u, kind == E4M3), word & ~(magnitudes + 0x7f7f7f7fu), kind == E4M3FNUZ);
}

{% for x in inputs %}
{% set n, size = x.name, x.fetch.type.size %}
{% set piece = "vec" ~ 2 * size ~ "u" %}
alias Item_{{ n }} = {{ piece if x.fetch.wide else "f16" if size == 2 else "u32" }};

fn fetch_{{ n }}(position: u32) -> {{ piece }} {
{% if x.fetch.wide %}
    return {{ n }}[min(position, p.{{ n }}.last) / 8u];
{% else %}
    let stride = p.{{ n }}.{{ "col" if x.fetch.along_k else "row" }};
{% for i in range(8) %}
    let i{{ i }} = min(position + {{ i }}u * stride, p.{{ n }}.last);
{% endfor %}
{% if size == 2 %}
    return vec4u({% for i in range(0, 8, 2) %}bitcast<u32>(vec2h({{ n }}[i{{ i }}], {{ n }}[i{{ i + 1 }}])), {% endfor %});
{% else %}
    return vec2u({% for i in range(8) %}(extractBits({{ n }}[i{{ i }} / 4u], i{{ i }} % 4u * 8u, 8u) << {{ i % 4 * 8 }}u){{ "," if i % 4 == 3 else " |" }} {% endfor %});
{% endif %}
{% endif %}
}

// Zeroes all but the first `count` elements.
fn keep_{{ n }}(piece: {{ piece }}, count: i32) -> {{ piece }} {
    return {{ piece }}({% for i in range(2 * size) %}extractBits(piece[{{ i }}], 0u, u32(clamp(count * {{ 8 * size }} - {{ 32 * i }}, 0, 32))), {% endfor %});
}

{% if size == 2 %}
fn put_{{ n }}(slot: u32, piece: vec4u, with_nan: bool) {
    staged[slot] = bitcast<vec4h>(piece.xy);
    staged[slot + 1u] = bitcast<vec4h>(piece.zw);
}
{% else %}
{% set kind = x.fetch.type.kind %}
fn decode_{{ n }}(word: u32, with_nan: bool) -> vec4h {
    let pairs = vec4h(decode_pair({{ kind }}, word << 8u, with_nan), decode_pair({{ kind }}, word, with_nan));
    // Where both inputs lie along k, it does not matter in which order they both have it.
    return pairs{{ ".xzyw" if not (a.along_k and b.along_k) }};
}

fn put_{{ n }}(slot: u32, piece: vec2u, with_nan: bool) {
    staged[slot] = decode_{{ n }}(piece.x, with_nan);
    staged[slot + 1u] = decode_{{ n }}(piece.y, with_nan);
}
{% endif %}
{% endfor %}

{# Loads the next tile of each input into the registers numbered `held`. #}
{% macro fetch(held) %}
{% for x in inputs %}
{% for i in range(x.lines // x.sweep) %}
{{ x.name }}_next{{ held }}_{{ i }} = fetch_{{ x.name }}({{ x.name }}_at + {{ i }}u * {{ x.name }}_sweep);
{% endfor %}
{{ x.name }}_at += {{ tile.k }}u * p.{{ x.name }}.col;
{% endfor %}
{% endmacro %}

{% macro put_all(held, with_nan) %}
{% for x in inputs %}{% for i in range(x.lines // x.sweep) %}
put_{{ x.name }}({{ x.name }}_slot + {{ i * x.sweep * x.pitch }}u, {{ x.name }}_next{{ held }}_{{ i }}, {{ with_nan }});
{% endfor %}{% endfor %}
{% endmacro %}

{# Moves the tiles in those registers into shared memory. #}
{% macro land(held) %}
{% if a.type.is_fp8 %}
        // NaN is rare, so it is looked for once.
        let marks{{ held }} = {% for x in inputs %}{% for i in range(2 * x.lines // x.sweep) %}
            nan_marks({{ x.fetch.type.kind }}, {{ x.name }}_next{{ held }}_{{ i // 2 }}[{{ i % 2 }}]) |
{% endfor %}{% endfor %} 0u;
        if (marks{{ held }} & 0x80808080u) != 0u {
            {{ put_all(held, "true") }}
        } else {
            {{ put_all(held, "false") }}
        }
{% else %}
        {{ put_all(held, "false") }}
{% endif %}
{% endmacro %}

{# Finds this invocation's pieces of each input, and loads those of the last tile of k, with zeros past the end. #}
{% macro fetch_ragged_tile() %}
{% for x in inputs %}
{% set n = x.name %}
    let {{ n }}_line = local / {{ x.pieces }}u;
    let {{ n }}_along = local % {{ x.pieces }}u * 8u;
    let {{ n }}_slot = {{ x.base }}u + {{ n }}_line * {{ x.pitch }}u + {{ n }}_along / 4u;
{% if x.fetch.along_k %}
    let {{ n }}_sweep = {{ x.sweep }}u * p.{{ n }}.row;
    var {{ n }}_at = at(p.{{ n }}, stretch.{{ n }}, {{ x.origin }} + {{ n }}_line, stretch.first + {{ n }}_along);
{% else %}
    let {{ n }}_sweep = {{ x.sweep }}u * p.{{ n }}.col;
    var {{ n }}_at = at(p.{{ n }}, stretch.{{ n }}, {{ x.origin }} + {{ n }}_along, stretch.first + {{ n }}_line);
{% endif %}
{% for i in range(x.lines // x.sweep) %}
{% for held in range(1, ahead) %}
    var {{ n }}_next{{ held }}_{{ i }}: vec{{ 2 * x.fetch.type.size }}u;
{% endfor %}
    var {{ n }}_next0_{{ i }} = keep_{{ n }}(
        fetch_{{ n }}({{ n }}_at + ragged * p.{{ n }}.col + {{ i }}u * {{ n }}_sweep),
{% if x.fetch.along_k %}
        clamp(i32(stretch.len - ragged - {{ n }}_along), 0, 8),
{% else %}
        select(0, 8, ragged + {{ n }}_line + {{ i * x.sweep }}u < stretch.len),
{% endif %}
    );
{% endfor %}
{% endfor %}
{% endmacro %}

{# One variable for each fragment of sums. #}
{% macro zero_sums() %}
{% for r in range(down) %}{% for c in range(across) %}
    var sum_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}
{% endmacro %}

{# Adds the products of the staged tiles. #}
{% macro multiply_tile() %}
{% for k in range(0, tile.k, f) %}
        {
{% for r in range(down) %}
{% set offset = r * f * a_pitch + k // 4 if a.along_k else k * a_pitch + r * f // 4 %}
            let a{{ r }} = coopLoad{{ "T" if a.along_k }}<Left>(&staged[a_first + {{ offset }}u], {{ a_pitch }}u);
{% endfor %}
{% for c in range(across) %}
{% set offset = c * f * b_pitch + k // 4 if b.along_k else k * b_pitch + c * f // 4 %}
            let b{{ c }} = coopLoad{{ "T" if not b.along_k }}<Right>(&staged[b_first + {{ offset }}u], {{ b_pitch }}u);
{% for r in range(down) %}
            sum_{{ r }}_{{ c }} = coopMultiplyAdd(a{{ r }}, b{{ c }}, sum_{{ r }}_{{ c }});
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endmacro %}

{# Takes each sum through the epilogue. #}
{% macro store_sums() %}
    // Which lane holds which sum is hidden, so each fragment passes through shared memory.
    begin_epilogue(tile.result);
{% if tabulates %}
    for (var i = local; i < {{ tile.m + tile.n }}u; i += {{ threads }}u) {
        table[i] = parts(i < {{ tile.m }}u, select(tile.col + i - {{ tile.m }}u, tile.row + i, i < {{ tile.m }}u));
    }
{% endif %}
    let own = subgroup * {{ f * f // 4 }}u;
    for (var i = 0u; i < {{ down * across }}u; i++) {
        switch i {
{% for i in range(down * across) %}
            {{ "default" if loop.last else "case " ~ i ~ "u" }}: {
                coopStoreT(sum_{{ i % down }}_{{ i // down }}, &finished[own], {{ f // 4 }}u);
            }
{% endfor %}
        }
        workgroupBarrier();
        let col = first_col + i / {{ down }}u * {{ f }}u + member % {{ f // 4 }}u * 4u;
{% if tabulates %}
        of_cols = mat4x4f({% for j in range(4) %}table[col + {{ tile.m + j }}u], {% endfor %});
{% endif %}
        for (var run = member; run < {{ f * f // 4 }}u; run += {{ subgroup }}u) {
            let row = first_row + i % {{ down }}u * {{ f }}u + run / {{ f // 4 }}u;
{% if tabulates %}
            of_row = table[row];
{% endif %}
            store_quad(tile.row + row, tile.col + col, finished[own + run]);
        }
        workgroupBarrier();
    }
    end_epilogue();
{% endmacro %}

@compute @workgroup_size({{ threads }})
fn main({{ lib.builtins() }}, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) member: u32) {
    // Spelled out, since naga takes any function's result as divergent and then forbids the matrices.
    let index = p.grid.first + group.y * groups.x + group.x;
    if index >= p.results * ((p.m - 1u) / {{ tile.m }}u + 1u) * ((p.n - 1u) / {{ tile.n }}u + 1u) {
        return;
    }
    let tile = tile_of(index, {{ tile.m }}u, {{ tile.n }}u);
    let stretch = stretch_of(tile.result);
    let ragged = (stretch.len - 1u) / {{ tile.k }}u * {{ tile.k }}u;

    {{ fetch_ragged_tile() }}
{% for held in range(1, ahead) %}
    {{ fetch(held) }}
{% endfor %}

    let first_row = subgroup / {{ tile.n // share.n }}u * {{ share.m }}u;
    let first_col = subgroup % {{ tile.n // share.n }}u * {{ share.n }}u;
    let a_first = {{ "first_row * " ~ a_pitch ~ "u" if a.along_k else "first_row / 4u" }};
    let b_first = {{ inputs[1].base }}u + {{ "first_col * " ~ b_pitch ~ "u" if b.along_k else "first_col / 4u" }};
    {{ zero_sums() }}

    for (var left = ragged + 1u; left > 0u; left -= min(left, {{ ahead * tile.k }}u)) {
{% for held in range(ahead) %}
{% if held > 0 %}
        if left <= {{ held * tile.k }}u {
            break;
        }
{% endif %}
        {{ land(held) }}
        if left > {{ (held + ahead) * tile.k }}u {
            {{ fetch(held) }}
        }
        workgroupBarrier();
        {{ multiply_tile() }}
        workgroupBarrier();
{% endfor %}
    }

    {{ store_sums() }}
}
