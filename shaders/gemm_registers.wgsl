// D = epilogue(A B). A workgroup writes one tile of D, and each invocation keeps its share in registers.
//
// Both inputs are staged k-major in double-buffered shared memory, as vectors of four rows. Rows past
// the edge hold whatever the clamped loads found, and reach only sums that are never stored. The
// ragged end of k must be zeroed instead, so it is taken first and the main loop tests nothing.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

{% set rows, quads_across = share.m, share.n // 4 %}
{% set threads = (tile.m // share.m) * (tile.n // share.n) %}
{# One vector of padding keeps transposing stores off each other's banks. #}
{% set a_pitch, b_pitch = tile.m // 4 + 1, tile.n // 4 + 1 %}
{% set stage = tile.k * (a_pitch + b_pitch) %}
{# An invocation stages a block of four rows by `run` steps of k, and so writes whole vectors only. #}
{% set inputs = [
    {"name": "a", "binding": 3, "fetch": a, "side": tile.m, "origin": "tile.row", "pitch": a_pitch, "base": 0,
     "run": tile.k * tile.m // 4 // threads},
    {"name": "b", "binding": 4, "fetch": b, "side": tile.n, "origin": "tile.col", "pitch": b_pitch, "base": tile.k * a_pitch,
     "run": tile.k * tile.n // 4 // threads},
] %}

var<workgroup> staged: array<Quad, {{ 2 * stage }}>;

{% for x in inputs %}
{{ lib.input(x.name, x.binding, x.fetch.ty, (x.run if x.fetch.along_k else 4) if x.fetch.wide else 1) }}

fn fetch_{{ x.name }}(corner: u32) -> array<Quad, {{ x.run }}> {
    let row = p.{{ x.name }}.row;
    let col = p.{{ x.name }}.col;
{% if x.fetch.wide and x.fetch.along_k %}
{% for i in range(4) %}
    let row{{ i }} = load_{{ x.name }}(corner + {{ i }}u * row);
{% endfor %}
{% endif %}
    return array<Quad, {{ x.run }}>(
{% for j in range(x.run) %}
{% if not x.fetch.wide %}
        quad({% for i in range(4) %}load_{{ x.name }}(corner + {{ i }}u * row + {{ j }}u * col), {% endfor %}),
{% elif x.fetch.along_k %}
        vec4f({% for i in range(4) %}row{{ i }}[{{ j }}], {% endfor %}),
{% else %}
        load_{{ x.name }}(corner + {{ j }}u * col),
{% endif %}
{% endfor %}
    );
}
{% endfor %}

@compute @workgroup_size({{ threads }})
fn main({{ lib.builtins() }}) {
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    if tile.result >= p.results {
        return;
    }
    let stretch = stretch_of(tile.result);
    let steps = div_ceil(stretch.len, {{ tile.k }}u);
    let ragged = (steps - 1u) * {{ tile.k }}u;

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
    var {{ n }}_next = fetch_{{ n }}({{ n }}_at + ragged * p.{{ n }}.col);
{% for j in range(x.run) %}
    staged[{{ n }}_slot + {{ j * x.pitch }}u] = quad_or_zero({{ n }}_next[{{ j }}], ragged + {{ n }}_k + {{ j }}u < stretch.len);
{% endfor %}
{% endfor %}
    workgroupBarrier();

    // Each 32 invocations form a 4 by 8 patch, whose reads of one step of k are broadcasts.
    let patches_across = {{ tile.n // (8 * share.n) }}u;
    let first_row = local / 32u / patches_across * {{ share.m }}u + local % 32u / 8u;
    let first_col = local / 32u % patches_across * {{ 2 * share.n }}u + local % 8u;
{% for r in range(rows) %}{% for c in range(quads_across) %}
    var sum_{{ r }}_{{ c }} = Quad();
{% endfor %}{% endfor %}

    var stage = 0u;
    for (var step = 1u; step <= steps; step++) {
        // The branch also keeps the compiler from sinking these loads to where they are used.
        if step < steps {
{% for x in inputs %}
            {{ x.name }}_next = fetch_{{ x.name }}({{ x.name }}_at);
            {{ x.name }}_at += {{ tile.k }}u * p.{{ x.name }}.col;
{% endfor %}
        }
{% for k in range(tile.k) %}
        {
{% for q in range(rows // 4) %}
            let a{{ q }} = staged[stage + first_row + {{ k * a_pitch + 4 * q }}u];
{% endfor %}
{% for c in range(quads_across) %}
            let b{{ c }} = staged[stage + first_col + {{ tile.k * a_pitch + k * b_pitch + 8 * c }}u];
{% endfor %}
{% for r in range(rows) %}{% for c in range(quads_across) %}
            sum_{{ r }}_{{ c }} = {{ "quad_multiply_add(lane(a%d, %du)" | format(r // 4, r % 4) if number.is_complex else "fma(Quad(a%d[%d])" | format(r // 4, r % 4) }}, b{{ c }}, sum_{{ r }}_{{ c }});
{% endfor %}{% endfor %}
        }
{% endfor %}
        stage = {{ stage }}u - stage;
{% for x in inputs %}{% for j in range(x.run) %}
        staged[stage + {{ x.name }}_slot + {{ j * x.pitch }}u] = {{ x.name }}_next[{{ j }}];
{% endfor %}{% endfor %}
        workgroupBarrier();
    }

    // Registers cannot be indexed, so four rows at a time pass through this invocation's own part of
    // the idle shared memory. The epilogue is then compiled once, not once for each sum.
    begin_epilogue(tile.result);
    for (var q = 0u; q < {{ rows // 4 }}u; q++) {
        switch q {
{% for q in range(rows // 4) %}
            {{ "default" if loop.last else "case " ~ q ~ "u" }}: {
{% for i in range(4 * quads_across) %}
                staged[local + {{ i * threads }}u] = sum_{{ 4 * q + i // quads_across }}_{{ i % quads_across }};
{% endfor %}
            }
{% endfor %}
        }
        for (var i = 0u; i < {{ 4 * quads_across }}u; i++) {
            let row = tile.row + (first_row + 4u * q) * 4u + i / {{ quads_across }}u;
            let col = tile.col + (first_col + i % {{ quads_across }}u * 8u) * 4u;
            store_quad(row, col, staged[local + i * {{ threads }}u]);
        }
    }
    end_epilogue();
}
