// D = epilogue(A B) on cooperative matrices, 16 or 8 bits in and f32 sums. A workgroup writes one tile of D. Each
// subgroup keeps a share of it as fragments, for one slice of each tile's depth.
//
// The workgroup's size is for subgroups of {{ width }}. Narrower ones are more than there is work for, and the rest only
// help to load and store. Wider ones are too few, and then nothing is written, so the self-test fails.
//
// Each input is staged the way round it lies in memory, and its next tiles wait in registers meanwhile.
// Edges are handled as in gemm_registers.wgsl.
{% set scalar = "f32" if a.staged.size == 4 else "f16" %}
{% if scalar == "f16" %}
enable f16;
{% endif %}
enable wgpu_cooperative_matrix;
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

{% set down, across = share.m // fragment_m, share.n // fragment_n %}
{% set shares = tile.m // share.m * (tile.n // share.n) %}
{% set workers, team = shares * slices, threads // shares %}
{# Sums leave in patches one fragment high. #}
{% set patch_len, rows_apart = fragment_m * patch, team // (patch // 4) %}
{% set runs = (patch_len // 4 + team - 1) // team %}
{% set half_kind = "BF16" if a.type.kind == "BF16" else "F16" %}
{% set stage_len = a.lines * a.pitch + b.lines * b.pitch %}
{# An invocation has `count` pieces of an input, `sweep` lines apart. #}
{% set a_pieces, b_pieces = tile.m * tile.k // a.lines // 8, tile.n * tile.k // b.lines // 8 %}
{% set inputs = [
    {"name": "a", "fetch": a, "origin": "tile.row", "base": 0, "stride": "p.a.col" if a.along_k else "p.a.row",
     "pieces": a_pieces, "sweep": threads // a_pieces, "count": (a.lines * a_pieces + threads - 1) // threads},
    {"name": "b", "fetch": b, "origin": "tile.col", "base": a.lines * a.pitch, "stride": "p.b.col" if b.along_k else "p.b.row",
     "pieces": b_pieces, "sweep": threads // b_pieces, "count": (b.lines * b_pieces + threads - 1) // threads},
] %}

// WGSL has only square fragments, and no bf16. Others are put in place of these in the SPIR-V, so f16 may only carry bits.
{% set side = fragment_m if fragment_m == fragment_n and fragment_m == share.k else 16 %}
alias Left = coop_mat{{ side }}x{{ side }}<{{ scalar }}, A>;
alias Right = coop_mat{{ side }}x{{ side }}<{{ scalar }}, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

// The scalar must be the fragments' own: loading them through other types validates, then misbehaves.
var<workgroup> staged: array<{{ scalar if lanes == 1 else "vec4<" ~ scalar ~ ">" }}, {{ stages * stage_len // lanes }}>;
var<workgroup> finished: array<{{ "f32" if lanes == 1 else "vec4f" }}, {{ workers * patch_len // lanes }}>;
{% if tabulates %}
var<workgroup> table: array<vec4f, {{ tile.m + tile.n }}>;
{% endif %}

{% include "matrix/pieces.wgsl" %}
{% include "matrix/sums.wgsl" %}

{# Finds this invocation's first piece of each input. Where there are more invocations than pieces, the rest repeat the loads. #}
{% macro find_pieces() %}
{% for x in inputs %}
{% set n = x.name %}
    let {{ n }}_line = local / {{ x.pieces }}u % {{ x.fetch.lines }}u;
    let {{ n }}_along = local % {{ x.pieces }}u * 8u;
    let {{ n }}_slot = {{ x.base }}u + {{ n }}_line * {{ x.fetch.pitch }}u + {{ n }}_along;
{% if x.fetch.along_k %}
    let {{ n }}_sweep = {{ x.sweep }}u * p.{{ n }}.row;
    var {{ n }}_at = at(p.{{ n }}, stretch.{{ n }}, {{ x.origin }} + {{ n }}_line, stretch.first + {{ n }}_along);
{% else %}
    let {{ n }}_sweep = {{ x.sweep }}u * p.{{ n }}.col;
    var {{ n }}_at = at(p.{{ n }}, stretch.{{ n }}, {{ x.origin }} + {{ n }}_along, stretch.first + {{ n }}_line);
{% endif %}
{% for held in range(ahead) %}{% for i in range(x.count) %}
    var {{ n }}_next{{ held }}_{{ i }}: Fetched_{{ n }};
{% endfor %}{% endfor %}
{% endfor %}
{% endmacro %}

{# Loads one input's tile that is `skip` steps further along k, into the registers numbered `held`. #}
{% macro load(x, way, held, skip) %}
{% for i in range(x.count) %}
        {{ x.name }}_next{{ held }}_{{ i }} = {{ way }}_{{ x.name }}({{ x.name }}_at + {{ skip }} * p.{{ x.name }}.col + {{ i }}u * {{ x.name }}_sweep);
{% endfor %}
{% endmacro %}

{% macro fetch(held, skip) %}
{% for x in inputs %}
{% if x.fetch.wide %}
    {{ load(x, "fetch", held, skip) }}
{% else %}
    if {{ x.stride }} == 1u {
        {{ load(x, "fetch", held, skip) }}
    } else {
        {{ load(x, "gather", held, skip) }}
    }
{% endif %}
{% endfor %}
{% endmacro %}

{% macro fetch_next(held) %}
    {{ fetch(held, "0u") }}
    a_at += {{ tile.k }}u * p.a.col;
    b_at += {{ tile.k }}u * p.b.col;
{% endmacro %}

{# Puts zeros past the end of k, in the tile that is taken first. #}
{% macro trim_ragged_tile() %}
{% for x in inputs %}{% for i in range(x.count) %}
{% set n = x.name %}
    {{ n }}_next0_{{ i }} = keep_{{ n }}(
        {{ n }}_next0_{{ i }},
        {{ n }}_at + {{ i }}u * {{ n }}_sweep,
{% if x.fetch.along_k %}
        clamp(i32(stretch.len - ragged - {{ n }}_along), 0, 8),
{% else %}
        select(0, 8, ragged + {{ n }}_line + {{ i * x.sweep }}u < stretch.len),
{% endif %}
    );
{% endfor %}{% endfor %}
{% endmacro %}

{% macro put_all(with_nan) %}
{% for x in inputs %}
            {{ "if local < %du " | format(x.fetch.lines * x.pieces) if x.sweep > x.fetch.lines }}{
{% for i in range(x.count) %}
                put_{{ x.name }}(half + {{ x.name }}_slot + {{ i * x.sweep * x.fetch.pitch }}u, {{ x.name }}_piece{{ i }}, {{ with_nan }});
{% endfor %}
            }
{% endfor %}
{% endmacro %}

{# Moves the tiles in the registers numbered `held` into shared memory. #}
{% macro land(held) %}
    {
{% for x in inputs %}{% for i in range(x.count) %}
        let {{ x.name }}_piece{{ i }} = piece_{{ x.name }}({{ x.name }}_next{{ held }}_{{ i }}, {{ x.name }}_at + {{ i }}u * {{ x.name }}_sweep);
{% endfor %}{% endfor %}
{% if a.type.is_fp8 %}
        // NaN is rare, so it is looked for once.
        let marks = {% for x in inputs %}{% for i in range(2 * x.count) %}
            nan_marks({{ x.fetch.type.kind }}, {{ x.name }}_piece{{ i // 2 }}[{{ i % 2 }}]) |
{% endfor %}{% endfor %} 0u;
        if (marks & 0x80808080u) != 0u {
            {{ put_all("true") }}
        } else {
            {{ put_all("false") }}
        }
{% else %}
        {{ put_all("false") }}
{% endif %}
    }
{% endmacro %}

{# Leaves out the subgroups that have no work. naga refuses matrices under an `if` that it cannot tell is uniform. #}
{% macro if_working() %}
{% if may_be_narrower %}
    switch 0u {
        default: {
            if subgroup >= {{ workers }}u {
                break;
            }
            {{ caller() }}
        }
    }
{% else %}
    {{ caller() }}
{% endif %}
{% endmacro %}

{# The element at a row of A or a column of B, and a step of k. #}
{% macro staged_at(input, outer, k) -%}
({{ outer if input.along_k else k }} * {{ input.pitch // lanes }}u + {{ k if input.along_k else outer }} / {{ lanes }}u)
{%- endmacro %}

{# Adds the products of this subgroup's slice of the staged tiles. #}
{% macro multiply_tile() %}
{% for k in range(0, tile.k // slices, share.k) %}
        {
{% for r in range(down) %}
            let a{{ r }} = coopLoad{{ "T" if a.along_k }}<Left>(&staged[half / {{ lanes }}u + a_first + {{ staged_at(a, r * fragment_m, k) }}], {{ a.pitch // lanes }}u);
{% endfor %}
{% for c in range(across) %}
            let b{{ c }} = coopLoad{{ "T" if not b.along_k }}<Right>(&staged[half / {{ lanes }}u + b_first + {{ staged_at(b, c * fragment_n, k) }}], {{ b.pitch // lanes }}u);
{% for r in range(down) %}
            sum_{{ r }}_{{ c }} = coopMultiplyAdd(a{{ r }}, b{{ c }}, sum_{{ r }}_{{ c }});
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endmacro %}

{% macro read_terms() %}
    begin_epilogue(tile.result);
{% if tabulates %}
    for (var i = local; i < {{ tile.m + tile.n }}u && p.extent == FUSED; i += {{ threads }}u + hidden_zero()) {
        table[i] = parts(i < {{ tile.m }}u, select(tile.col + i - {{ tile.m }}u, tile.row + i, i < {{ tile.m }}u));
    }
{% endif %}
{% endmacro %}

{# Takes each sum through the epilogue. Which lane holds which is hidden, so they pass through shared memory. #}
{% macro store_sums() %}
{% set wide = patch // fragment_n %}
{% set patches = down * across // wide %}
    let member = local % {{ team }}u;
    let own = local / {{ team }}u;
    let is_storing = subgroups >= {{ workers }}u && subgroups * width == {{ threads }}u && member < {{ patch_len // 4 }}u;
    for (var i = 0u; i < {{ patches }}u + hidden_zero(); i++) {
{% call if_working() %}
        switch i {
{% for i in range(patches) %}
            {{ "default" if loop.last else "case " ~ i ~ "u" }}: {
{% for c in range(wide) %}
                coopStoreT(sum_{{ i % down }}_{{ i // down * wide + c }}, &finished[worker * {{ patch_len // lanes }}u + {{ c * fragment_n // lanes }}u], {{ patch // lanes }}u);
{% endfor %}
            }
{% endfor %}
        }
{% endcall %}
        workgroupBarrier();
        let first = own * {{ patch_len // 4 }}u + member;
        let row = own / {{ tile.n // share.n }}u * {{ share.m }}u + i % {{ down }}u * {{ fragment_m }}u + member / {{ patch // 4 }}u;
        let col = own % {{ tile.n // share.n }}u * {{ share.n }}u + i / {{ down }}u * {{ patch }}u + member % {{ patch // 4 }}u * 4u;
{% if tabulates %}
        if p.extent == FUSED {
            of_cols = mat4x4f({% for j in range(4) %}table[col + {{ tile.m + j }}u], {% endfor %});
        }
{% endif %}
        if is_storing && tile.row + row < p.m && tile.col + col < p.n{{ " && !store_runs(tile, row, col, first)" if quads and runs > 1 }} {
            for (var run = 0u; run < {{ runs }}u + hidden_zero(); run++) {
{% if tabulates %}
                if p.extent == FUSED {
                    of_row = table[row + run * {{ rows_apart }}u];
                }
{% endif %}
                store_run(tile.row + row + run * {{ rows_apart }}u, tile.col + col, finished_run(first + run * {{ team }}u));
            }
        }
        workgroupBarrier();
    }
    end_epilogue();
{% endmacro %}

@compute @workgroup_size({{ threads }})
fn main(
    {{ lib.builtins() }},
    @builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32, @builtin(subgroup_size) width: u32,
) {
    // Spelled out, since naga takes any function's result as divergent and then forbids the matrices.
    let index = p.grid.first + group.y * groups.x + group.x;
    if index >= p.results * ((p.m - 1u) / {{ tile.m }}u + 1u) * ((p.n - 1u) / {{ tile.n }}u + 1u) {
        return;
    }
    let tile = tile_of(index, {{ tile.m }}u, {{ tile.n }}u);
    let stretch = stretch_of(tile.result);
    let ragged = (stretch.len - 1u) / {{ tile.k }}u * {{ tile.k }}u;

    {{ find_pieces() }}
    {{ fetch(0, "ragged") }}
{% for held in range(1, ahead) %}
    if ragged >= {{ held * tile.k }}u {
        {{ fetch_next(held) }}
    }
{% endfor %}
{% if reads_terms_first %}
    {{ read_terms() }}
{% endif %}
    {{ trim_ragged_tile() }}

    let worker = subgroup % {{ workers }}u;
    let first_row = worker % {{ shares }}u / {{ tile.n // share.n }}u * {{ share.m }}u;
    let first_col = worker % {{ tile.n // share.n }}u * {{ share.n }}u;
    let first_step = worker / {{ shares }}u * {{ tile.k // slices }}u;
    let a_first = {{ staged_at(a, "first_row", "first_step") }};
    let b_first = {{ inputs[1].base // lanes }}u + {{ staged_at(b, "first_col", "first_step") }};
{% for r in range(down) %}{% for c in range(across) %}
    var sum_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}

    var half = 0u;
    for (var left = ragged + 1u; left > 0u; left -= min(left, {{ ahead * tile.k }}u)) {
{% for held in range(ahead) %}
{% if held > 0 %}
        if left <= {{ held * tile.k }}u {
            break;
        }
{% endif %}
        {{ land(held) }}
        if left > {{ (held + ahead) * tile.k }}u {
            {{ fetch_next(held) }}
        }
        workgroupBarrier();
{% call if_working() %}
        {{ multiply_tile() }}
{% endcall %}
{% if stages == 2 %}
        half = {{ stage_len }}u - half;
{% else %}
        workgroupBarrier();
{% endif %}
{% endfor %}
    }

{% if not reads_terms_first %}
    {{ read_terms() }}
{% endif %}
    {{ store_sums() }}
}
