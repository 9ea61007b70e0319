// D = epilogue(A B) for a few rows of A, at the speed that memory delivers B. A workgroup writes a tile four rows high.
//
// Nothing is staged: an invocation takes blocks of four columns by four steps of k straight into registers,
// with A coming from cache. The invocations that share columns split k, and add their sums at the end in a fixed order.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

const QUADS_ACROSS = {{ tile.n // 4 }}u;
const LANES = {{ tile.k // 4 }}u;
const THREADS = QUADS_ACROSS * LANES;

{{ lib.blocks("a", a, 4) }}
{{ lib.blocks("b", b, 4) }}

var<workgroup> partial: array<Quad, 4u * THREADS>;

{# Adds one block's products. Only `left` of its steps lie within k, if that is given. #}
{% macro add_block(left) %}
{
    let rows = block_a(fetch_a(a_at));
    let columns = block_b(fetch_b(b_at));
{% for k in range(4) %}
{% set inside = "%du < %s" | format(k, left) if left else "true" %}
{% for r in range(4) %}
    sum_{{ r }} = fma(Quad(quad_or_zero(rows[{{ k }}], {{ inside }})[{{ r }}]), quad_or_zero(columns[{{ k }}], {{ inside }}), sum_{{ r }});
{% endfor %}
{% endfor %}
    a_at += {{ tile.k }}u * p.a.col;
    b_at += {{ tile.k }}u * p.b.col;
}
{% endmacro %}

// The invocation with these columns and this share of k. Neighbours follow B's lines.
fn invocation(column: u32, share: u32) -> u32 {
    return {{ "column * LANES + share" if b.along_k else "share * QUADS_ACROSS + column" }};
}

@compute @workgroup_size(THREADS)
fn main({{ lib.builtins() }}) {
    let tile = tile_of(group_index(group, groups), 4u, {{ tile.n }}u);
    if tile.result >= p.results {
        return;
    }
    let stretch = stretch_of(tile.result);
    let column = local {{ "/ LANES" if b.along_k else "% QUADS_ACROSS" }};
    var k = 4u * (local {{ "% LANES" if b.along_k else "/ QUADS_ACROSS" }});
    var a_at = at(p.a, stretch.a, tile.row, stretch.first + k);
    var b_at = at(p.b, stretch.b, tile.col + 4u * column, stretch.first + k);
{% for r in range(4) %}
    var sum_{{ r }} = Quad();
{% endfor %}
    // Two blocks' loads in flight at once.
    for (; k + {{ tile.k + 4 }}u <= stretch.len; k += {{ 2 * tile.k }}u) {
        {{ add_block(none) }}
        {{ add_block(none) }}
    }
    for (; k < stretch.len; k += {{ tile.k }}u) {{ add_block("stretch.len - k") }}

{% for r in range(4) %}
    partial[{{ r }}u * THREADS + local] = sum_{{ r }};
{% endfor %}
    workgroupBarrier();
    if local < 4u * QUADS_ACROSS {
        let row = local / QUADS_ACROSS;
        let own = local % QUADS_ACROSS;
        var sum = Quad();
        for (var i = 0u; i < LANES; i++) {
            // Each starts elsewhere, to keep off the others' banks.
            sum += partial[row * THREADS + invocation(own, (own + i) % LANES)];
        }
        begin_epilogue(tile.result);
        store_quad(tile.row + row, tile.col + 4u * own, sum);
        end_epilogue();
    }
}
