// D = epilogue(A B) for a few rows of A, at the speed that memory delivers B.
//
// Nothing is staged: an invocation takes blocks of four rows by four steps of k straight into registers, with A coming
// from cache. The invocations that have the same share split k, and add their sums at the end in a fixed order.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/product.wgsl" %}

{% set down, across = share.m // 4, share.n // 4 %}
const THREADS = {{ threads }}u;
const SLICES = {{ slices }}u;
const TEAM = THREADS / SLICES;
const ABREAST = {{ tile.n // share.n }}u;

{{ lib.blocks("a", a, 4) }}
{{ lib.blocks("b", b, 4) }}

var<workgroup> partial: array<Quad, 4u * THREADS>;

{# Adds the products of `count` tiles, whose loads are all in flight at once. Only `left` steps lie within k, if that is given. #}
{% macro add_blocks(count, left) %}
{% for i in range(count) %}
{% for n, blocks in [["a", down], ["b", across]] %}
{% for block in range(blocks) %}
        let {{ n }}{{ i }}_{{ block }} = fetch_{{ n }}({{ n }}_at + {{ 4 * block }}u * p.{{ n }}.row);
{% endfor %}
        {{ n }}_at += {{ tile.k }}u * p.{{ n }}.col;
{% endfor %}
{% endfor %}
{% for i in range(count) %}{% for q in range(down) %}{% for c in range(across) %}
        {
            let rows = block_a(a{{ i }}_{{ q }});
            let columns = block_b(b{{ i }}_{{ c }});
{% for k in range(4) %}
{% set inside = "%du < %s" | format(k, left) if left else "true" %}
{% for r in range(4) %}
{% set sum = "sum_%d_%d" | format(4 * q + r, c) %}
            {{ sum }} = fma(Quad(quad_or_zero(rows[{{ k }}], {{ inside }})[{{ r }}]), quad_or_zero(columns[{{ k }}], {{ inside }}), {{ sum }});
{% endfor %}
{% endfor %}
        }
{% endfor %}{% endfor %}{% endfor %}
{% endmacro %}

// The invocation with this share of the tile and this slice of k. Neighbours follow B's lines.
fn invocation(share: u32, slice: u32) -> u32 {
    return {{ "share * SLICES + slice" if b.along_k else "slice * TEAM + share" }};
}

{# Adds `count` slices that lie `apart` from `first` on. Each invocation starts elsewhere, to keep off the others' banks. #}
{% macro add_slices(count, base, share, first, apart, start) -%}
{% for i in range(count) %}partial[{{ base }} + invocation({{ share }}, {{ first }} + ({{ start }} + {{ i }}u) % {{ count }}u * {{ apart }}u)]{{ " + " if not loop.last }}{% endfor %}
{%- endmacro %}

@compute @workgroup_size(THREADS)
fn main({{ lib.builtins() }}) {
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    if tile.result >= p.results {
        return;
    }
    let stretch = stretch_of(tile.result);
    let share = local {{ "/ SLICES" if b.along_k else "% TEAM" }};
    let slice = local {{ "% SLICES" if b.along_k else "/ TEAM" }};
    var k = 4u * slice;
    var a_at = at(p.a, stretch.a, tile.row + share / ABREAST * {{ share.m }}u, stretch.first + k);
    var b_at = at(p.b, stretch.b, tile.col + share % ABREAST * {{ share.n }}u, stretch.first + k);
{% for r in range(share.m) %}{% for c in range(across) %}
    var sum_{{ r }}_{{ c }} = Quad();
{% endfor %}{% endfor %}
{# The largest shares leave registers for one tile's loads only. #}
{% set count = 2 if down * across < 4 else 1 %}
    for (; k + {{ (count - 1) * tile.k + 4 }}u <= stretch.len; k += {{ count * tile.k }}u) {
        {{ add_blocks(count, none) }}
    }
    for (; k < stretch.len; k += {{ tile.k }}u) {
        {{ add_blocks(1, "stretch.len - k") }}
    }

    // Four neighbouring slices each add one row of a block. One invocation for each row then adds what they made.
{% for block in range(down * across) %}
{% for r in range(4) %}
    partial[{{ r }}u * THREADS + local] = sum_{{ block // across * 4 + r }}_{{ block % across }};
{% endfor %}
    workgroupBarrier();
    let row{{ block }} = {{ add_slices(4, "slice % 4u * THREADS", "share", "slice / 4u * 4u", 1, "slice") }};
    workgroupBarrier();
{% endfor %}
{% for block in range(down * across) %}
    partial[{{ block }}u * THREADS + local] = row{{ block }};
{% endfor %}
    workgroupBarrier();
    let r = local % 4u;
    let own = local / 4u % TEAM;
    let block = local / 4u / TEAM;
    if block < {{ down * across }}u {
        let row = own / ABREAST * {{ share.m }}u + block / {{ across }}u * 4u + r;
        let col = own % ABREAST * {{ share.n }}u + block % {{ across }}u * 4u;
        begin_epilogue(tile.result);
        store_quad(tile.row + row, tile.col + col, {{ add_slices(slices // 4, "block * THREADS", "own", "r", 4, "own") }});
        end_epilogue();
    }
}
