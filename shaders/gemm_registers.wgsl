// D = epilogue(A B). A workgroup writes one tile of D, and each invocation keeps its share in registers.
//
// Both inputs are staged k-major in double-buffered shared memory, as vectors of four rows. Rows past
// the edge hold whatever the clamped loads found, and reach only sums that are never stored. The
// ragged end of k must be zeroed instead, so it is taken first and the main loop tests nothing.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

{% set rows, quads_across = share.m, share.n // 4 %}
{# The invocations are `slices` teams. Each has the whole tile, for its own `slice_k` steps of the tile's depth. #}
{% set team, slice_k = threads // slices, tile.k // slices %}
{# Pitches count vectors. #}
{% set a_pitch, b_pitch = a.pitch // 4, b.pitch // 4 %}
{% set stage = tile.k * (a_pitch + b_pitch) %}
{# An invocation stages a block of four rows by `run` steps of k, and so writes whole vectors only. #}
{% set inputs = [
    {"name": "a", "fetch": a, "side": tile.m, "origin": "tile.row", "pitch": a_pitch, "base": 0,
     "run": tile.k * tile.m // 4 // threads},
    {"name": "b", "fetch": b, "side": tile.n, "origin": "tile.col", "pitch": b_pitch, "base": tile.k * a_pitch,
     "run": tile.k * tile.n // 4 // threads},
] %}

{% set is_double = number.name == "f64" %}
{# A vector of f64 is kept as two halves far apart, so that neighbours read neighbouring banks. #}
var<workgroup> staged: array<{{ "vec2<f64>" if is_double else "Quad" }}, {{ (4 if is_double else 2) * stage }}>;

fn take(i: u32) -> Quad {
    return {{ "Quad(staged[i], staged[i + %du])" | format(2 * stage) if is_double else "staged[i]" }};
}

fn put(i: u32, value: Quad) {
{% if is_double %}
    staged[i] = value.xy;
    staged[i + {{ 2 * stage }}u] = value.zw;
{% else %}
    staged[i] = value;
{% endif %}
}

{% for x in inputs %}
{{ lib.blocks(x.name, x.fetch, x.run) }}
{% endfor %}

{# Narrow elements wait as they were loaded, since widening them would wait for the loads. #}
{% set waits_raw = a.type.is_narrow %}
{% macro fetched(x, corner) -%}
{{ "fetch_%s(%s)" | format(x.name, corner) if waits_raw else "block_%s(fetch_%s(%s))" | format(x.name, x.name, corner) }}
{%- endmacro %}
{% macro block(x) -%}
{{ "block_%s(%s_next)" | format(x.name, x.name) if waits_raw else x.name ~ "_next" }}
{%- endmacro %}

{% macro fetch_block(x) %}
    {{ x.name }}_next = {{ fetched(x, x.name ~ "_at") }};
    {{ x.name }}_at += {{ tile.k }}u * p.{{ x.name }}.col;
{% endmacro %}

{# The branch keeps a compiler from sinking these loads to where they are used. In f64 that is not enough,
   so there they also go before the barrier that ends the step before, which costs registers. #}
{% macro fetch_ahead(step) %}
if {{ step }} < steps {
{% for x in inputs %}{{ fetch_block(x) }}{% endfor %}
}
{% endmacro %}

{# Finds this invocation's block of each input, and stages that of the last tile of k, with zeros past the end. #}
{% macro stage_ragged_tile() %}
{% for x in inputs %}
{% set n = x.name %}
{% if x.fetch.along_k %}
    let {{ n }}_quad = local / {{ tile.k // x.run }}u;
    let {{ n }}_k = local % {{ tile.k // x.run }}u * {{ x.run }}u;
{% else %}
    let {{ n }}_quad = local % {{ x.side // 4 }}u;
    let {{ n }}_k = local / {{ x.side // 4 }}u * {{ x.run }}u;
{% endif %}
    let {{ n }}_slot = {{ x.base }}u + {{ n }}_k * {{ x.pitch }}u + {{ n }}_quad;
    var {{ n }}_at = at(p.{{ n }}, stretch.{{ n }}, {{ x.origin }} + {{ n }}_quad * 4u, stretch.first + {{ n }}_k);
    var {{ n }}_next = {{ fetched(x, "%s_at + ragged * p.%s.col" | format(n, n)) }};
{% for j in range(x.run) %}
    put({{ n }}_slot + {{ j * x.pitch }}u, quad_or_zero({{ block(x) }}[{{ j }}], ragged + {{ n }}_k + {{ j }}u < stretch.len));
{% endfor %}
{% endfor %}
{% endmacro %}

{# One variable for each vector of sums. #}
{% macro zero_sums() %}
{% for r in range(rows) %}{% for c in range(quads_across) %}
    var sum_{{ r }}_{{ c }} = Quad();
{% endfor %}{% endfor %}
{% endmacro %}

{# Adds the products of the tile at `stage`. #}
{% macro multiply_tile() %}
{% for k in range(slice_k) %}
        {
{% for q in range(rows // 4) %}
            let a{{ q }} = take(stage + in_a + {{ k * a_pitch + 4 * q }}u);
{% endfor %}
{% for c in range(quads_across) %}
            let b{{ c }} = take(stage + in_b + {{ tile.k * a_pitch + k * b_pitch + 8 * c }}u);
{% endfor %}
{% for r in range(rows) %}{% for c in range(quads_across) %}
            sum_{{ r }}_{{ c }} = {{ "quad_multiply_add(lane(a%d, %du)" | format(r // 4, r % 4) if number.is_complex else "fma(Quad(a%d[%d])" | format(r // 4, r % 4) }}, b{{ c }}, sum_{{ r }}_{{ c }});
{% endfor %}{% endfor %}
        }
{% endfor %}
{% endmacro %}

{# Moves what `fetch_block` loaded into the tile at `stage`. #}
{% macro land_block(x) %}
{% for j in range(x.run) %}
        put(stage + {{ x.name }}_slot + {{ j * x.pitch }}u, {{ block(x) }}[{{ j }}]);
{% endfor %}
{% endmacro %}

{# The rows of an invocation's sums that the stages have room for at once. #}
{% set room = 2 * stage // (quads_across * threads) %}
{% set held = rows if room >= rows else 4 if room >= 4 else 2 %}

{% macro put_rows(first) %}
{% for i in range(held * quads_across) %}
    put(local + {{ i * threads }}u, sum_{{ first + i // quads_across }}_{{ i % quads_across }});
{% endfor %}
{% endmacro %}

{# Takes each sum through the epilogue. #}
{% macro store_sums() %}
    // Registers cannot be indexed, so some rows at a time pass through this invocation's own part of
    // the idle shared memory. The epilogue is then compiled once, not once for each sum. The first
    // rows go before the loop, which leaves their registers to the epilogue. The teams take the vectors
    // in turns, and add up their slices.
    {{ put_rows(0) }}
    begin_epilogue(tile.result);
    for (var first = 0u; first < {{ rows }}u; first += {{ held }}u) {
        {{ "workgroupBarrier();" if slices > 1 }}
        for (var i = slice; i < {{ held * quads_across }}u; i += {{ slices }}u) {
            let r = first + i / {{ quads_across }}u;
            let row = tile.row + (first_row + r / 4u * 4u) * 4u + r % 4u;
            let col = tile.col + (first_col + i % {{ quads_across }}u * 8u) * 4u;
            var sum = take(member + i * {{ threads }}u);
{% for other in range(1, slices) %}
            sum += take(member + i * {{ threads }}u + {{ other * team }}u);
{% endfor %}
            store_quad(row, col, sum);
        }
{% for next in range(held, rows, held) %}
        if first == {{ next - held }}u {
            {{ "workgroupBarrier();" if slices > 1 }}
            {{ put_rows(next) }}
        }
{% endfor %}
    }
    end_epilogue();
{% endmacro %}

@compute @workgroup_size({{ threads }})
fn main({{ lib.builtins() }}) {
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    if tile.result >= p.results {
        return;
    }
    let stretch = stretch_of(tile.result);
    let steps = div_ceil(stretch.len, {{ tile.k }}u);
    let ragged = (steps - 1u) * {{ tile.k }}u;
    let slice = {{ "local / %du" | format(team) if slices > 1 else "0u" }};
    let member = local - slice * {{ team }}u;

    {{ stage_ragged_tile() }}
    {{ fetch_ahead("1u") if is_double }}
    workgroupBarrier();

    // Each 32 invocations form a 4 by 8 patch, whose reads of one step of k are broadcasts.
    let patches_across = {{ tile.n // (8 * share.n) }}u;
    let first_row = member / 32u / patches_across * {{ share.m }}u + local % 32u / 8u;
    let first_col = member / 32u % patches_across * {{ 2 * share.n }}u + local % 8u;
    let in_a = slice * {{ slice_k * a_pitch }}u + first_row;
    let in_b = slice * {{ slice_k * b_pitch }}u + first_col;
    {{ zero_sums() }}

    var stage = 0u;
    for (var step = 1u; step <= steps; step++) {
{% if fetches_late is defined %}
        {# No registers are left to hold the next tile beside the operands of this one. #}
        {{ multiply_tile() }}
        stage = {{ stage }}u - stage;
        if step < steps {
{% for x in inputs %}
            {{ fetch_block(x) }}
            {{ land_block(x) }}
{% endfor %}
        }
{% else %}
        {{ fetch_ahead("step") if not is_double }}
        {{ multiply_tile() }}
        stage = {{ stage }}u - stage;
{% for x in inputs %}{{ land_block(x) }}{% endfor %}
        {{ fetch_ahead("step + 1u") if is_double }}
{% endif %}
        workgroupBarrier();
    }

    {{ store_sums() }}
}
