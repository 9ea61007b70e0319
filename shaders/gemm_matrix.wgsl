// D = epilogue(A B) on cooperative matrices, f16 or FP8 in and f32 sums. A workgroup writes one tile of D,
// and each subgroup keeps its share as square fragments. Assumes subgroups of exactly {{ subgroup }}.
//
// Each input is staged the way round it lies in memory, in pieces of eight elements. The next tile waits
// in registers meanwhile, and FP8 is decoded to f16 as it lands. Edges are handled as in gemm_registers.wgsl.
enable f16;
enable wgpu_cooperative_matrix;
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

{% set f = fragment %}
{% set down, across = share.m // f, share.n // f %}
{% set subgroups = (tile.m // share.m) * (tile.n // share.n) %}
{% set threads = subgroups * subgroup %}
{# Pitches count vectors of four halves. One piece of padding spreads a fragment's lines over the banks. #}
{% set a_lines, a_len = [tile.m, tile.k] if a.along_k else [tile.k, tile.m] %}
{% set b_lines, b_len = [tile.n, tile.k] if b.along_k else [tile.k, tile.n] %}
{% set a_pitch, b_pitch = a_len // 4 + 2, b_len // 4 + 2 %}
{% set inputs = [
    {"name": "a", "binding": 3, "fetch": a, "origin": "tile.row", "lines": a_lines, "pitch": a_pitch, "base": 0,
     "pieces": a_len // 8, "sweep": threads // (a_len // 8)},
    {"name": "b", "binding": 4, "fetch": b, "origin": "tile.col", "lines": b_lines, "pitch": b_pitch, "base": a_lines * a_pitch,
     "pieces": b_len // 8, "sweep": threads // (b_len // 8)},
] %}

alias Left = coop_mat{{ f }}x{{ f }}<f16, A>;
alias Right = coop_mat{{ f }}x{{ f }}<f16, B>;
alias Sums = coop_mat{{ f }}x{{ f }}<f32, C>;

// The scalar must be the fragments' own: loading them through other types validates, then misbehaves.
var<workgroup> staged: array<vec4h, {{ a_lines * a_pitch + b_lines * b_pitch }}>;
var<workgroup> finished: array<vec4f, {{ subgroups * f * f // 4 }}>;

// The low bytes of a word's two halves, as f16. Every FP8 value is exact in f16.
fn decode_pair(kind: u32, codes: u32) -> u32 {
    const BOTH = 0x10001u;
    if kind == E5M2 {
        return codes << 8u;
    }
    if kind == E5M2_FNUZ {
        return encode(F16, decode(kind, codes)) | (encode(F16, decode(kind, codes >> 16u)) << 16u);
    }
    // As in `decode_fp8`, on both at once.
    let magnitudes = codes & (0x7fu * BOTH);
    let as_normal = bitcast<vec2h>((magnitudes << 7u) + select(7u, 8u, kind == E4M3) * 0x400u * BOTH);
    let values = min(as_normal, fma(as_normal, vec2h(2.0), vec2h(select(-0.0078125h, -0.015625h, kind == E4M3))));
    let nan = select(codes & ~(magnitudes + 0x7fu * BOTH), magnitudes + BOTH, kind == E4M3) & (0x80u * BOTH);
    return bitcast<u32>(values) | ((codes & (0x80u * BOTH)) << 8u) | (nan * 0xfcu);
}

{% for x in inputs %}
{% set n, size = x.name, x.fetch.ty.size %}
{% set piece = "vec" ~ 2 * size ~ "u" %}
@group(0) @binding({{ x.binding }}) var<storage, read> {{ n }}: array<{{ piece if x.fetch.wide else "f16" if size == 2 else "u32" }}>;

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

fn put_{{ n }}(slot: u32, piece: {{ piece }}) {
{% for i in range(2) %}
{% if size == 2 %}
    staged[slot + {{ i }}u] = bitcast<vec4h>(piece.{{ "zw" if i else "xy" }});
{% else %}
    let even{{ i }} = bitcast<vec2h>(decode_pair({{ x.fetch.ty.kind }}u, piece[{{ i }}] & 0xff00ffu));
    let odd{{ i }} = bitcast<vec2h>(decode_pair({{ x.fetch.ty.kind }}u, (piece[{{ i }}] >> 8u) & 0xff00ffu));
    staged[slot + {{ i }}u] = vec4h(even{{ i }}.x, odd{{ i }}.x, even{{ i }}.y, odd{{ i }}.y);
{% endif %}
{% endfor %}
}
{% endfor %}

@compute @workgroup_size({{ threads }})
fn main({{ lib.builtins() }}, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) member: u32) {
    // Spelled out, since naga takes any function's result as divergent and then forbids the matrices.
    let index = group.y * groups.x + group.x;
    if index >= p.results * ((p.m - 1u) / {{ tile.m }}u + 1u) * ((p.n - 1u) / {{ tile.n }}u + 1u) {
        return;
    }
    let tile = tile_of(index, {{ tile.m }}u, {{ tile.n }}u);
    let stretch = stretch_of(tile.result);
    let steps = div_ceil(stretch.len, {{ tile.k }}u);
    let ragged = (steps - 1u) * {{ tile.k }}u;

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
    var {{ n }}_next{{ i }} = keep_{{ n }}(
        fetch_{{ n }}({{ n }}_at + ragged * p.{{ n }}.col + {{ i }}u * {{ n }}_sweep),
{% if x.fetch.along_k %}
        i32(stretch.len - ragged) - i32({{ n }}_along),
{% else %}
        select(0, 8, ragged + {{ n }}_line + {{ i * x.sweep }}u < stretch.len),
{% endif %}
    );
{% endfor %}
{% endfor %}

    let first_row = subgroup / {{ tile.n // share.n }}u * {{ share.m }}u;
    let first_col = subgroup % {{ tile.n // share.n }}u * {{ share.n }}u;
    let a_first = {{ "first_row * " ~ a_pitch ~ "u" if a.along_k else "first_row / 4u" }};
    let b_first = {{ inputs[1].base }}u + {{ "first_col * " ~ b_pitch ~ "u" if b.along_k else "first_col / 4u" }};
{% for r in range(down) %}{% for c in range(across) %}
    var sum_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}

    for (var step = 1u; step <= steps; step++) {
{% for x in inputs %}{% for i in range(x.lines // x.sweep) %}
        put_{{ x.name }}({{ x.name }}_slot + {{ i * x.sweep * x.pitch }}u, {{ x.name }}_next{{ i }});
{% endfor %}{% endfor %}
        workgroupBarrier();
        if step < steps {
{% for x in inputs %}
{% for i in range(x.lines // x.sweep) %}
            {{ x.name }}_next{{ i }} = fetch_{{ x.name }}({{ x.name }}_at + {{ i }}u * {{ x.name }}_sweep);
{% endfor %}
            {{ x.name }}_at += {{ tile.k }}u * p.{{ x.name }}.col;
{% endfor %}
        }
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
        workgroupBarrier();
    }

    // Which lane holds which sum is hidden, so each fragment passes through shared memory.
    begin_epilogue(tile.result);
    let own = subgroup * {{ f * f // 4 }}u;
    for (var i = 0u; i < {{ down * across }}u; i++) {
        switch i {
{% for i in range(down * across) %}
            {{ "default" if loop.last else "case " ~ i ~ "u" }}: {
                coopStoreT(sum_{{ i // across }}_{{ i % across }}, &finished[own], {{ f // 4 }}u);
            }
{% endfor %}
        }
        workgroupBarrier();
        for (var run = member; run < {{ f * f // 4 }}u; run += {{ subgroup }}u) {
            let row = tile.row + first_row + i / {{ across }}u * {{ f }}u + run / {{ f // 4 }}u;
            let col = tile.col + first_col + i % {{ across }}u * {{ f }}u + run % {{ f // 4 }}u * 4u;
            store_quad(row, col, finished[own + run]);
        }
        workgroupBarrier();
    }
    end_epilogue();
}
