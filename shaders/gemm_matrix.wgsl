// D = epilogue(A B) on cooperative matrices, 16 or 8 bits in and f32 sums. A workgroup writes one tile of D. Each
// subgroup keeps a share of it as fragments, for one slice of each tile's depth.
//
// The workgroup's size is for subgroups of {{ width }}. Narrower ones are more than there is work for, and the rest only
// help to load and store. Wider ones are too few, and then nothing is written, so the self-test fails.
//
// Each input is staged the way round it lies in memory. A burst of tiles is loaded into registers while the last is multiplied.
// Loads past m or n are clamped and their sums are dropped, and the last burst gets zeros past the end of k.
{% set scalar = "f32" if a.staged.size == 4 else "f16" %}
{% if scalar == "f16" %}
enable f16;
{% endif %}
enable wgpu_cooperative_matrix;
{% import "lib/macros.wgsl" as lib %}
{% from "matrix/working.wgsl" import if_working %}
{% include "lib/product.wgsl" %}

{% set down, across = share.m // fragment_m, share.n // fragment_n %}
{% set shares = tile.m // share.m * (tile.n // share.n) %}
{% set workers, team = shares * slices, threads // shares %}
{# Sums leave in patches one fragment high. #}
{% set patch_len, rows_apart = fragment_m * patch, team // (patch // 4) %}
{% set runs, patches = (patch_len // 4 + team - 1) // team, down * share.n // patch %}
{% set depth = burst * tile.k %}
{# Where a tile's line is less than a line of the cache, a burst's two tiles take turns at every four steps of k. An
   input that lies along k is then loaded in lines twice as long, and each of its pieces is split between the tiles. #}
{% set take_turns = burst == 2 and tile.k * a.type.size < 128 and (a.along_k or b.along_k)
    and threads * 2 >= tile.m and threads * 2 >= tile.n %}
{% set a_split, b_split = take_turns and a.along_k, take_turns and b.along_k %}
{% set a_pieces = (depth if a_split else tile.k if a.along_k else tile.m) // 8 %}
{% set b_pieces = (depth if b_split else tile.k if b.along_k else tile.n) // 8 %}
{% set a_count, b_count = (a.lines * a_pieces + threads - 1) // threads, (b.lines * b_pieces + threads - 1) // threads %}
{# A line has `pieces`. An invocation has `count` of a tile's, `sweep` lines apart, and `held` of a burst's. #}
{% set inputs = [
    {"name": "a", "fetch": a, "origin": "tile.row", "base": 0, "is_split": a_split, "pieces": a_pieces,
     "sweep": threads // a_pieces, "count": a_count, "held": a_count * (1 if a_split else burst)},
    {"name": "b", "fetch": b, "origin": "tile.col", "base": a.lines * a.pitch, "is_split": b_split, "pieces": b_pieces,
     "sweep": threads // b_pieces, "count": b_count, "held": b_count * (1 if b_split else burst)},
] %}

// WGSL has only square fragments, and no bf16. Others are put in place of these in the SPIR-V, so f16 may only carry bits.
{% set side = fragment_m if fragment_m == fragment_n and fragment_m == share.k else 16 %}
alias Left = coop_mat{{ side }}x{{ side }}<{{ scalar }}, A>;
alias Right = coop_mat{{ side }}x{{ side }}<{{ scalar }}, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

// The scalar must be the fragments' own: loading them through other types validates, then misbehaves.
var<workgroup> staged: array<{{ scalar if lanes == 1 else "vec4<" ~ scalar ~ ">" }}, {{ (a.lines * a.pitch + b.lines * b.pitch) // lanes }}>;
var<workgroup> finished: array<{{ "f32" if lanes == 1 else "vec4f" }}, {{ workers * patch_len // lanes }}>;

// Four elements, from a position that is a multiple of four.
fn stage(position: u32, four: vec4<{{ scalar }}>) {
{% for i in range(4 // lanes) %}
    staged[position / {{ lanes }}u + {{ i }}u] = four{{ "[%d]" | format(i) if lanes == 1 }};
{% endfor %}
}

{% include "matrix/pieces.wgsl" %}
{% include "matrix/sums.wgsl" %}

{# How far along k an invocation's piece number `i` is from its first. #}
{% macro steps_to(x, i) -%}
{% set nth, line = i // x.count, 0 if x.fetch.along_k else i % x.count * x.sweep %}
{{ 2 * line + 4 * nth if take_turns else line + nth * tile.k }}u
{%- endmacro %}

{% macro position(x, i) -%}
{{ x.name }}_at + {{ i % x.count * x.sweep if x.fetch.along_k else 0 }}u * p.{{ x.name }}.row + {{ steps_to(x, i) }} * p.{{ x.name }}.col
{%- endmacro %}

{# Finds this invocation's first piece of each input. Where there are more invocations than pieces, the rest repeat the loads. #}
{% macro find_pieces() %}
{% for x in inputs %}
{% set n, apart = x.name, x.pieces // (2 if x.is_split else 1) %}
    var {{ n }}_line = local / {{ x.pieces }}u % {{ x.fetch.lines }}u;
{% if apart < 8 and x.sweep % 8 == 0 %}
    // Short lines that are staged together are this far apart, so that they fall in different banks.
    {{ n }}_line = {{ n }}_line / 8u * 8u + {{ n }}_line % {{ 8 // apart }}u * {{ apart }}u + {{ n }}_line % 8u / {{ 8 // apart }}u;
{% endif %}
    let {{ n }}_along = local % {{ x.pieces }}u * 8u;
    let {{ n }}_slot = {{ x.base }}u + {{ n }}_line * {{ x.fetch.pitch }}u + {{ n }}_along{{ " / 2u" if x.is_split }};
    let {{ n }}_step = {{ n ~ "_along" if x.fetch.along_k else n ~ "_line + " ~ n ~ "_line / 4u * 4u" if take_turns else n ~ "_line" }};
    var {{ n }}_at = at(p.{{ n }}, stretch.{{ n }}, {{ x.origin }} + {{ n }}_{{ "line" if x.fetch.along_k else "along" }}, stretch.first + {{ n }}_step);
{% for i in range(x.held) %}
    var {{ n }}_next{{ i }}: Fetched_{{ n }};
{% endfor %}
{% endfor %}
{% endmacro %}

{% macro load(x, way) %}
{% for i in range(x.held) %}
    {{ x.name }}_next{{ i }} = {{ way }}_{{ x.name }}({{ position(x, i) }});
{% endfor %}
{% endmacro %}

{% macro fetch_burst() %}
{% for x in inputs %}
{% if x.fetch.wide %}
    {{ load(x, "fetch") }}
{% else %}
    if stride_{{ x.name }}() == 1u {
        {{ load(x, "fetch") }}
    } else {
        {{ load(x, "gather") }}
    }
{% endif %}
{% endfor %}
{% endmacro %}

{# Waits for the burst that was fetched, and puts zeros past the end of k. #}
{% macro take_burst() %}
{% for x in inputs %}{% for i in range(x.held) %}
        var {{ x.name }}_piece{{ i }} = piece_{{ x.name }}({{ x.name }}_next{{ i }}, {{ position(x, i) }});
{% endfor %}{% endfor %}
        if left < {{ depth }}u {
{% for x in inputs %}{% for i in range(x.held) %}
            {{ x.name }}_piece{{ i }} = keep_{{ x.name }}({{ x.name }}_piece{{ i }}, i32(left - {{ x.name }}_step - {{ steps_to(x, i) }}));
{% endfor %}{% endfor %}
        }
{% if a.type.is_fp8 %}
        // NaN is rare, so it is looked for once.
        let marks = {% for x in inputs %}{% for i in range(2 * x.held) %}
            nan_marks({{ x.fetch.type.kind }}, {{ x.name }}_piece{{ i // 2 }}[{{ i % 2 }}]) |
{% endfor %}{% endfor %} 0u;
{% endif %}
{% endmacro %}

{% macro put_tile(nth, with_nan) %}
{% for x in inputs %}
        {{ "if local < %du " | format(x.fetch.lines * x.pieces) if x.sweep > x.fetch.lines }}{
{% for i in range(x.count) %}{% for half in ([nth] if x.is_split else [0, 1]) %}
            stage(
                {{ x.name }}_slot + {{ i * x.sweep * x.fetch.pitch + (0 if x.is_split else 4 * half) }}u,
                half_{{ x.name }}({{ x.name }}_piece{{ i if x.is_split else nth * x.count + i }}, {{ "true" if half else "false" }}, {{ with_nan }}),
            );
{% endfor %}{% endfor %}
        }
{% endfor %}
{% endmacro %}

{% macro land(nth) %}
{% if a.type.is_fp8 %}
        if (marks & 0x80808080u) != 0u {
            {{ put_tile(nth, "true") }}
        } else {
            {{ put_tile(nth, "false") }}
        }
{% else %}
        {{ put_tile(nth, "false") }}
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
            let a{{ r }} = coopLoad{{ "T" if a.along_k }}<Left>(&staged[a_first + {{ staged_at(a, r * fragment_m, k) }}], {{ a.pitch // lanes }}u);
{% endfor %}
{% for c in range(across) %}
            let b{{ c }} = coopLoad{{ "T" if not b.along_k }}<Right>(&staged[b_first + {{ staged_at(b, c * fragment_n, k) }}], {{ b.pitch // lanes }}u);
{% for r in range(down) %}
            sum_{{ r }}_{{ c }} = coopMultiplyAdd(a{{ r }}, b{{ c }}, sum_{{ r }}_{{ c }});
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endmacro %}

{# Which lane holds which sum is hidden, so each patch passes through shared memory. #}
{% macro finish_patch(i) %}
{% for c in range(patch // fragment_n) %}
    coopStoreT(
        sum_{{ i % down }}_{{ i // down * patch // fragment_n + c }},
        &finished[worker * {{ patch_len // lanes }}u + {{ c * fragment_n // lanes }}u],
        {{ patch // lanes }}u,
    );
{% endfor %}
{% endmacro %}

{# Most products only scale their sums. Those are stored with no test on the way, and again if one was not plain. #}
{% macro store_scaled_sums() %}
    if p.extent != FUSED && !output.uses_c && output.uses_sum && output.is_tame {
        var ends = NO_ENDS;
{% for i in range(patches) %}
{% call if_working(may_be_narrower, workers) %}
        {{ finish_patch(i) }}
{% endcall %}
        workgroupBarrier();
        if is_storing {
            ends = store_scaled(tile.row + own_row + {{ i % down * fragment_m }}u, tile.col + own_col + {{ i // down * patch }}u, first, ends);
        }
        workgroupBarrier();
{% endfor %}
        if holds_for_all(local, scale_plainly(ends)) {
            return;
        }
    }
{% endmacro %}

{# Takes each sum through the whole epilogue. #}
{% macro store_sums() %}
{% if tabulates %}
    if p.extent == FUSED {
        workgroupBarrier();
        for (var i = local; i < {{ tile.m + tile.n }}u; i += {{ threads }}u + hidden_zero()) {
            set_table(i, parts(i < {{ tile.m }}u, select(tile.col + i - {{ tile.m }}u, tile.row + i, i < {{ tile.m }}u)));
        }
    }
{% endif %}
    for (var i = 0u; i < {{ patches }}u + hidden_zero(); i++) {
{% call if_working(may_be_narrower, workers) %}
        switch i {
{% for i in range(patches) %}
            {{ "default" if loop.last else "case " ~ i ~ "u" }}: {
                {{ finish_patch(i) }}
            }
{% endfor %}
        }
{% endcall %}
        workgroupBarrier();
        let row = own_row + i % {{ down }}u * {{ fragment_m }}u;
        let col = own_col + i / {{ down }}u * {{ patch }}u;
{% if tabulates %}
        if p.extent == FUSED {
            of_cols = mat4x4f({% for j in range(4) %}table(col + {{ tile.m + j }}u), {% endfor %});
        }
{% endif %}
        if is_storing && tile.row + row < {{ lib.rows_end(by_rows) }} && tile.col + col < p.n{{ " && !store_fused(tile, row, col, first)" if quads and runs > 1 }} {
            for (var run = 0u; run < {{ runs }}u + hidden_zero(); run++) {
{% if tabulates %}
                if p.extent == FUSED {
                    of_row = table(row + run * {{ rows_apart }}u);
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
{% if by_rows %}
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    // The rest is left as `if_working` leaves its work, since naga would refuse the matrices after this `return`.
    switch 0u { default: {
    if tile.result >= p.results {
        break;
    }
{% else %}
    // Spelled out, since naga takes any function's result as divergent and then forbids the matrices.
    let index = p.grid.first + group.y * groups.x + group.x;
    if index >= p.results * ((p.m - 1u) / {{ tile.m }}u + 1u) * ((p.n - 1u) / {{ tile.n }}u + 1u) {
        return;
    }
    let tile = tile_of(index, {{ tile.m }}u, {{ tile.n }}u);
{% endif %}
    let stretch = stretch_of(tile.result);

    {{ find_pieces() }}
    {{ fetch_burst() }}
{% if loads_early %}
    begin_sums(tile.result);
{% endif %}

    let worker = subgroup % {{ workers }}u;
    let first_row = worker % {{ shares }}u / {{ tile.n // share.n }}u * {{ share.m }}u;
    let first_col = worker % {{ tile.n // share.n }}u * {{ share.n }}u;
    let first_step = worker / {{ shares }}u * {{ tile.k // slices }}u;
    let a_first = {{ staged_at(a, "first_row", "first_step") }};
    let b_first = {{ inputs[1].base // lanes }}u + {{ staged_at(b, "first_col", "first_step") }};
{% for r in range(down) %}{% for c in range(across) %}
    var sum_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}

    for (var left = stretch.len; left > 0u; left -= min(left, {{ depth }}u)) {
        {{ take_burst() }}
        // Loads after the last burst are all clamped to one place.
        a_at = select(p.a.last, a_at + {{ depth }}u * p.a.col, left > {{ depth }}u);
        b_at = select(p.b.last, b_at + {{ depth }}u * p.b.col, left > {{ depth }}u);
{% if loads_early %}
        // Into a second set of registers. On NVIDIA's GPUs, a wait for one load is a wait for all that were issued.
        if left > {{ depth }}u {
            {{ fetch_burst() }}
        }
{% endif %}
{% for nth in range(burst) %}
{% if nth > 0 and not take_turns %}
        if left <= {{ nth * tile.k }}u {
            break;
        }
{% endif %}
        workgroupBarrier();
        {{ land(nth) }}
        workgroupBarrier();
{% if loop.last and not loads_early %}
        // With no test, the compiler can spread these loads among the multiplies.
        {{ fetch_burst() }}
{% endif %}
{% call if_working(may_be_narrower, workers) %}
        {{ multiply_tile() }}
{% endcall %}
{% endfor %}
    }

{% if not loads_early %}
    begin_sums(tile.result);
{% endif %}
    let member = local % {{ team }}u;
    let own = local / {{ team }}u;
    let is_storing = subgroups >= {{ workers }}u && subgroups * width == {{ threads }}u && member < {{ patch_len // 4 }}u;
    let first = own * {{ patch_len // 4 }}u + member;
    let own_row = own / {{ tile.n // share.n }}u * {{ share.m }}u + member / {{ patch // 4 }}u;
    let own_col = own % {{ tile.n // share.n }}u * {{ share.n }}u + member % {{ patch // 4 }}u * 4u;
{% if quads %}
    {{ store_scaled_sums() }}
{% endif %}
    {{ store_sums() }}
{% if by_rows %}
    }}
{% endif %}
}
