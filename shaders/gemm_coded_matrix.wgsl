// D = epilogue(A B) on cooperative matrices, where either input is in a block format. A workgroup writes one tile of D,
// and each subgroup keeps a share of it as fragments. Subgroups of another width are as in gemm_matrix.wgsl.
//
// Codes are decoded as they are staged, and each block's sums are scaled after they are made. int8 by int8 is staged as
// it is, and summed in integers. Against a few rows, 4-bit codes stay packed until they are in registers, and subgroups
// take slices of the depth. Loads past m or n are clamped and their sums are dropped, and past k there are zeros.
//
// This text is right only once its SPIR-V is amended. A difference of two matrices stands for the product of their
// elements, and the matrices' types and shapes are placeholders, so f16 and f32 may only carry bits.
enable f16;
enable wgpu_cooperative_matrix;
{% import "lib/macros.wgsl" as lib %}
{% import "lib/coded.wgsl" as coded %}
{% from "matrix/working.wgsl" import if_working, only_if %}
{% include "lib/product.wgsl" %}

{% set down, across = share.m // fragment_m, share.n // fragment_n %}
{% set shares, patch_len = tile.m // share.m * (tile.n // share.n), fragment_m * patch %}
{% set workers, slice_k = shares * slices, depth // slices %}
{# `staged` counts in eight bytes, which hold `four` steps of k. #}
{% set four = 8 // a.staged.size %}
{% set pitch, packed_pitch = depth // four + 2, depth // 8 + 2 %}
{% set zeros_table = tile.m * pitch + tile.n // 2 * packed_pitch %}
{% set a_scales, b_scales = a.span >= 32 and not is_exact, b.span >= 32 and not is_exact %}
{# The steps that have one scale in both inputs. #}
{% set span = [a.span if a_scales else 128, b.span if b_scales else 128, slice_k if is_packed else tile.k] | min %}
{# A piece is 16 bytes of an input, or `len` steps. A row has `pieces`, and an invocation has `count`. A staged line
   holds `rows` in `line_len` vectors. The input's table starts at `table` in `finished`, and has an entry for each `each` steps of a burst. #}
{% set a_each, b_each = [a.span or burst, burst] | min, [b.span or burst, burst] | min %}
{% set planes = {"none": 0, "fp8": 2, "e2m1": 2, "signed8": 3, "unsigned4": 2 if is_packed else 3} %}
{% set a_table = 0 if is_exact else (1 if a.span == 16 else planes[a.code]) * tile.m // 4 * burst // a_each %}
{% set b_table = 0 if is_exact else (1 if b.span == 16 else planes[b.code]) * tile.n // 4 * burst // b_each %}
{% set b_rows = 2 if is_packed else 1 %}
{% set inputs = [
    {"name": "a", "it": a, "origin": "tile.row", "edge": "p.m", "base": 0, "side": tile.m, "scales": a_scales,
     "len": 128 // a.bits, "pieces": depth * a.bits // 128, "count": (tile.m * depth * a.bits // 128 + threads - 1) // threads,
     "rows": 1, "line_len": depth // four // 2,
     "table": 0, "each": a_each, "plane": tile.m // 4 * burst // a_each},
    {"name": "b", "it": b, "origin": "tile.col", "edge": "p.n", "base": tile.m, "side": tile.n, "scales": b_scales,
     "len": 128 // b.bits, "pieces": depth * b.bits // 128, "count": (tile.n // b_rows * depth * b.bits // 128 + threads - 1) // threads * b_rows,
     "rows": b_rows, "line_len": depth // four // 2 // b_rows,
     "table": a_table, "each": b_each, "plane": tile.n // 4 * burst // b_each},
] %}
{% set tabled = [] if is_exact else inputs | selectattr("it.is_coded") | list %}
{% set lands_need_table = a.span == 16 or b.span == 16 or (not is_exact and not is_packed and ("signed" in a.code or "signed" in b.code)) %}

{% set side = fragment_m if fragment_m == fragment_n and fragment_m == share.k else 16 %}
alias Left = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Right = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

var<workgroup> staged: array<vec4h, {{ zeros_table + inputs[1].plane if is_packed else (tile.m + tile.n) * pitch }}>;
// The tables of a burst's blocks. Afterwards the sums leave through it.
var<workgroup> finished: array<vec4f, {{ [a_table + b_table, (tile.m * tile.n if slices > 1 else shares * patch_len) // 4] | max }}>;

{{ coded.common(sides) }}
{% include "matrix/codes.wgsl" %}
{% if is_packed %}
{% include "matrix/nibbles.wgsl" %}
{% endif %}

{# Neighbours take lines that fall in different banks, however long a piece is once it is staged. #}
{% macro find_pieces(x) %}
{% set n, wide, line_len = x.name, x.line_len // x.pieces, x.line_len %}
{% if line_len >= 8 %}
    let {{ n }}_line = local / {{ line_len }}u * {{ wide }}u + local / {{ 8 // wide }}u % {{ wide }}u;
    let {{ n }}_step = (local % {{ line_len }}u / 8u * {{ 8 // wide }}u + local % {{ 8 // wide }}u) * {{ x.len }}u;
{% else %}
    let {{ n }}_nth = local / {{ x.pieces }}u;
    let {{ n }}_line = {{ n }}_nth / 8u * 8u + {{ n }}_nth % {{ 8 // line_len }}u * {{ line_len }}u + {{ n }}_nth % 8u / {{ 8 // line_len }}u;
    let {{ n }}_step = local % {{ x.pieces }}u * {{ x.len }}u;
{% endif %}
{% for i in range(x.count) %}
{% set line = "(%s_line + %du)" | format(n, i // x.rows * threads // x.pieces) %}
{% set row = line if x.rows == 1 else "%s + (%s / %du + %du) * %du" | format(line, line, fragment_n, i % 2, fragment_n) %}
    let {{ n }}_row{{ i }} = row_{{ n }}(stretch.{{ n }}, min({{ x.origin }} + {{ row }}, {{ x.edge }} - 1u));
{% for nth in range(burst // depth) %}
    var {{ n }}_next{{ nth }}_{{ i }}: vec4u;
{% endfor %}
{% endfor %}
{% for i in range((x.plane + threads - 1) // threads if x in tabled else 0) %}
    let {{ n }}_downs{{ i }} = block_rows_{{ n }}(min(
        {{ x.origin }} + (local + {{ i * threads }}u) / {{ burst // x.each }}u * 4u + vec4u(0u, 1u, 2u, 3u),
        vec4u({{ x.edge }} - 1u),
    ));
    var {{ n }}_column{{ i }}: Column;
{% endfor %}
{% endmacro %}

{# Of the burst that starts this many steps into the stretch. #}
{% macro fetch_pieces(done) %}
{% for x in inputs %}{% for nth in range(burst // depth) %}{% for i in range(x.count) %}
        {{ x.name }}_next{{ nth }}_{{ i }} = {{ x.name }}[
            {{ x.name }}_row{{ i }} + (stretch.first + min({{ done }} + {{ nth * depth }}u + {{ x.name }}_step, stretch.len - 1u)) / {{ x.len }}u
        ];
{% endfor %}{% endfor %}{% endfor %}
{% endmacro %}

{% macro fetch_blocks(done) %}
{% for x in tabled %}
        {{ "if local < %du " | format(x.plane) if x.plane < threads }}{
            let k = stretch.first + min({{ done }} + local % {{ burst // x.each }}u * {{ x.each }}u, stretch.len - 1u);
{% for i in range((x.plane + threads - 1) // threads) %}
            {{ x.name }}_column{{ i }} = fetch_blocks_{{ x.name }}(stretch.{{ x.name }}, {{ x.name }}_downs{{ i }}, block_col_{{ x.name }}(k));
{% endfor %}
        }
{% endfor %}
{% endmacro %}

{% macro land_tables(start) %}
{% for x in tabled %}
        {{ "if local < %du " | format(x.plane) if x.plane < threads }}{
{% for i in range((x.plane + threads - 1) // threads) %}
            tabulate_{{ x.name }}({{ x.name }}_column{{ i }}, local + {{ i * threads }}u, done + {{ start }}u);
{% endfor %}
        }
{% endfor %}
{% if lands_need_table %}
        workgroupBarrier();
{% endif %}
{% endmacro %}

{% macro put_tile(first, with_nan) %}
{% for x in inputs %}
        {{ "if %s_line < %du " | format(x.name, x.side // x.rows) if threads // x.pieces > x.side // x.rows }}{
{% for i in range(x.count // x.rows) %}
            land_{{ x.name }}(
{% for row in range(x.rows) %}
                {{ x.name }}_piece{{ first % burst // depth }}_{{ i * x.rows + row }},
{% endfor %}
                {{ x.name }}_line + {{ i * threads // x.pieces }}u,
                {{ first % burst }}u + {{ x.name }}_step,
                {{ "done + %du + %s_step < stretch.len," | format(first, x.name) if x.rows == 1 }}
                {{ with_nan if not is_packed }}
            );
{% endfor %}
        }
{% endfor %}
{% endmacro %}

{# NaN is rare, so FP8 that becomes f16 is searched for it once. #}
{% macro land_tile(first) %}
{% set searched = inputs | selectattr("it.type.is_fp8") | list if a.staged.name == "f16" else [] %}
{% if searched %}
        if ((0u{% for x in searched %}{% for i in range(4 * x.count) %}
            | nan_marks({{ x.it.type.kind }}, {{ x.name }}_piece{{ first % burst // depth }}_{{ i // 4 }}[{{ i % 4 }}])
{% endfor %}{% endfor %}
        ) & 0x80808080u) != 0u {
            {{ put_tile(first, "true") }}
        } else {
            {{ put_tile(first, "false") }}
        }
{% else %}
        {{ put_tile(first, "false") }}
{% endif %}
{% endmacro %}

{# Where in a plane of B's table the subgroup's `c`th columns are, this many steps into its slice of a burst. #}
{% macro of_b(step, c) -%}
((first_step + {{ step }}u) / {{ b_each }}u * {{ tile.n // 4 }}u + b_first / 4u + {{ c * fragment_n // 4 }}u)
{%- endmacro %}

{# Multiplies each part by one plane of its rows' and its columns' scales, which are loaded repeated the other way. #}
{% macro scale_parts(plane, step, into) %}
{% set x, y = inputs %}
{% for r in range(down if a_scales else 0) %}
                let of_rows{{ r }} = coopLoad<Sums>(&finished[a_first / 4u + {{ x.table + plane * x.plane + (step // x.each * x.side + r * fragment_m) // 4 }}u], 0u);
{% endfor %}
{% for c in range(across) %}
{% if b_scales %}
                let of_cols{{ c }} = coopLoadT<Sums>(&finished[{{ y.table + plane * y.plane }}u + {{ of_b(step, c) }}], 0u);
{% endif %}
{% for r in range(down) %}
{% set factors = (["of_rows%d" | format(r)] if a_scales else []) + (["of_cols%d" | format(c)] if b_scales else []) %}
                {{ into | format(r, c) }} part_{{ r }}_{{ c }}{{ " - (%s)" | format(factors | join(" - ")) if factors }};
{% endfor %}
{% endfor %}
{% endmacro %}

{# Adds the parts of the block that ends `step` steps into a burst. #}
{% macro scale_block(step) %}
            {{ scale_parts(0, step, "sum_%d_%d +=") }}
{% for c in range(across) %}{% for r in range(down) %}
            part_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}
{% endmacro %}

{# Adds the products of the staged tile, which is `first` steps into a trip of the loop. #}
{% macro multiply_tile(first) %}
{% set into = "sum" if is_exact else "part" %}
{% for k in range(0, depth, share.k) %}
        {
{% for r in range(down) %}
            let a{{ r }} = coopLoadT<Left>(&staged[(a_first + {{ r * fragment_m }}u) * {{ pitch }}u + {{ k // four }}u], {{ pitch }}u);
{% endfor %}
{% for c in range(across) %}
            let b{{ c }} = coopLoad<Right>(&staged[(b_first + {{ tile.m + c * fragment_n }}u) * {{ pitch }}u + {{ k // four }}u], {{ pitch }}u);
{% for r in range(down) %}
            {{ into }}_{{ r }}_{{ c }} = coopMultiplyAdd(a{{ r }}, b{{ c }}, {{ into }}_{{ r }}_{{ c }});
{% endfor %}
{% endfor %}
{% if not is_exact and (first + k + share.k) % span == 0 %}
{% if a_scales or b_scales %}
{% call only_if("has_roots(done + %du)" | format(first - first % burst)) %}
            {{ scale_parts(1, first % burst + k, "part_%d_%d =") }}
{% endcall %}
{% endif %}
            {{ scale_block(first % burst + k) }}
{% endif %}
        }
{% endfor %}
{% endmacro %}

{# The same for packed codes. Each load of those gives two fragments' columns, two fragments deep. A test for
   roots after each block would take a fifth of the time, so there is a copy of all this for a burst that has some. #}
{% macro multiply_packed(first) %}
{% for with_roots in [false, true] %}
{% call only_if("has_roots(done + %du) == %s" | format(first - first % burst, "true" if with_roots else "false")) %}
{% for c in range(across) %}
        var zeros{{ c }} = Right();
{% for r in range(down) %}
        var part_{{ r }}_{{ c }} = Sums();
{% endfor %}
{% endfor %}
{% for k in range(0, slice_k, 2 * share.k) %}
        {
{% for r in range(down) %}{% for j in range(2) %}
            let a{{ r }}_{{ j }} = coopLoadT<Left>(&staged[(a_first + {{ r * fragment_m }}u) * {{ pitch }}u + first_step / 4u + {{ (k + j * share.k) // 4 }}u], {{ pitch }}u);
{% endfor %}{% endfor %}
{% for c in range(across) %}
{% if c % 2 == 0 %}
            let packed{{ c // 2 }} = coopLoad<Right>(
                &staged[{{ tile.m * pitch + k // 8 }}u + (b_first / 2u + {{ c // 2 * fragment_n }}u) * {{ packed_pitch }}u + first_step / 8u], {{ packed_pitch }}u,
            );
{% endif %}
{% if "signed" in b.code and k % span == 0 %}
            zeros{{ c }} = coopLoadT<Right>(&staged[{{ zeros_table }}u + {{ of_b(first % burst + k, c) }}], 0u);
{% endif %}
{% for j in range(2) %}
            let b{{ c }}_{{ j }} = decoded(packed{{ c // 2 }}, zeros{{ c }}, {{ c % 2 * 2 + j }}u);
{% for r in range(down) %}
            part_{{ r }}_{{ c }} = coopMultiplyAdd(a{{ r }}_{{ j }}, b{{ c }}_{{ j }}, part_{{ r }}_{{ c }});
{% endfor %}
{% endfor %}
{% endfor %}
{% if (first + k + 2 * share.k) % span == 0 %}
            {
                {{ scale_parts(1, first % burst + k, "part_%d_%d =") if with_roots }}
            }
            {{ scale_block(first % burst + k) }}
{% endif %}
        }
{% endfor %}
{% endcall %}
{% endfor %}
{% endmacro %}

{# Each slice passes its sums to the one before it. #}
{% macro add_slices() %}
{% for slice in range(slices - 1, 0, -1) %}{% for is_giving in [true, false] %}
    workgroupBarrier();
{% call only_if("subgroup / %du == %du" | format(shares, slice if is_giving else slice - 1)) %}
{% for r in range(down) %}{% for c in range(across) %}
{% set place = "&finished[(subgroup %% %du * %du + %du) * %du], %du" | format(shares, down * across, r * across + c, fragment_m * fragment_n // 4, fragment_n // 4) %}
        {{ "coopStoreT(sum_%d_%d, %s)" | format(r, c, place) if is_giving else "sum_%d_%d += coopLoadT<Sums>(%s)" | format(r, c, place) }};
{% endfor %}{% endfor %}
{% endcall %}
{% endfor %}{% endfor %}
{% endmacro %}

{# Which lane holds which sum is hidden, so each patch passes through shared memory. #}
{% macro store_sums() %}
    workgroupBarrier();
    for (var i = local; i < {{ tile.m + tile.n }}u; i += {{ threads }}u + hidden_zero()) {
        if i < {{ tile.m }}u {
            set_row_factor(i, row_factor_a(stretch.a, min(tile.row + i, p.m - 1u)));
        } else {
            set_row_factor(i, row_factor_b(stretch.b, min(tile.col + i - {{ tile.m }}u, p.n - 1u)));
        }
    }
    begin_epilogue(tile.result);
    let own = local / {{ width }}u;
    let is_storing = subgroups >= {{ workers }}u && subgroups * width == {{ threads }}u && own < {{ shares }}u;
    for (var i = 0u; i < {{ down * share.n // patch }}u + hidden_zero(); i++) {
{% call if_working(may_be_narrower or slices > 1, shares) %}
        switch i {
{% for i in range(down * share.n // patch) %}
            {{ "default" if loop.last else "case " ~ i ~ "u" }}: {
{% for c in range(patch // fragment_n) %}
                coopStoreT(sum_{{ i % down }}_{{ i // down * patch // fragment_n + c }}, &finished[worker * {{ patch_len // 4 }}u + {{ c * fragment_n // 4 }}u], {{ patch // 4 }}u);
{% endfor %}
            }
{% endfor %}
        }
{% endcall %}
        workgroupBarrier();
        for (var run = 4u * (local % {{ width }}u); run < {{ patch_len }}u && is_storing; run += {{ 4 * width }}u + hidden_zero()) {
            let row = own / {{ tile.n // share.n }}u * {{ share.m }}u + i % {{ down }}u * {{ fragment_m }}u + run / {{ patch }}u;
            let col = own % {{ tile.n // share.n }}u * {{ share.n }}u + i / {{ down }}u * {{ patch }}u + run % {{ patch }}u;
            store_quad(tile.row + row, tile.col + col, finished_run((own * {{ patch_len }}u + run) / 4u, row, col));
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
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    // The rest is left as `if_working` leaves its work, since naga would refuse the matrices after a `return`.
    switch 0u { default: {
    if tile.result >= p.results {
        break;
    }
    let stretch = stretch_of(tile.result);
{% for x in inputs %}
    {{ find_pieces(x) }}
{% endfor %}
    {{ fetch_pieces("0u") }}
    {{ fetch_blocks("0u") }}

    let worker = subgroup % {{ shares }}u;
    let first_step = {{ "subgroup / %du %% %du * %du" | format(shares, slices, slice_k) if slices > 1 else "0u" }};
    let a_first = worker / {{ tile.n // share.n }}u * {{ share.m }}u;
    let b_first = worker % {{ tile.n // share.n }}u * {{ share.n }}u;
{% for r in range(down) %}{% for c in range(across) %}
    var sum_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}

    for (var done = 0u; done < stretch.len; done += {{ tile.k }}u) {
{% for r in range(0 if is_exact or is_packed else down) %}{% for c in range(across) %}
        var part_{{ r }}_{{ c }} = Sums();
{% endfor %}{% endfor %}
{% for start in range(0, tile.k, burst) %}
        {
{% for x in inputs %}{% for nth in range(burst // depth) %}{% for i in range(x.count) %}
        let {{ x.name }}_piece{{ nth }}_{{ i }} = {{ x.name }}_next{{ nth }}_{{ i }};
{% endfor %}{% endfor %}{% endfor %}
{% for first in range(start, start + burst, depth) %}
        workgroupBarrier();
        {{ land_tables(start) if loop.first }}
        {{ land_tile(first) }}
        workgroupBarrier();
{% if loop.first %}
{% set next = "done + %du" | format(start + burst) %}
        {{ fetch_blocks(next) }}
        // Without a test, NVIDIA's compiler moves these loads to the end of the trip.
        {{ "if %s < stretch.len " | format(next) if loads_early }}{
            {{ fetch_pieces(next) }}
        }
{% endif %}
{% call if_working(may_be_narrower, workers) %}
        {{ multiply_packed(first) if is_packed else multiply_tile(first) }}
{% endcall %}
{% endfor %}
        }
{% endfor %}
    }

    {{ add_slices() }}
    {{ store_sums() }}
    }}
}
