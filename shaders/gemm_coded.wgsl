// D = epilogue(A B) where either input is in a block format, and k is made of whole chunks of {{ share.k }} steps.
//
// Nothing is staged: an invocation decodes a chunk of each of its rows and columns into registers, multiplies the codes,
// and then scales each block's sum. The invocations that have the same share split k, and add their sums in a fixed order.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/coded.wgsl" as coded %}
{% include "lib/product.wgsl" %}

const THREADS = {{ threads }}u;
const SLICES = {{ slices }}u;
const TEAM = THREADS / SLICES;
const ABREAST = {{ tile.n // 4 }}u;

// This many neighbouring invocations have the same share. Together they load a whole line of the cache from each row.
const TOGETHER = {{ 8 if share.k > 8 else slices }}u;

alias Sums = {{ "vec4i" if is_exact else "vec4f" }};
{# The steps that have one scale in both inputs. #}
{% set span = [a.span or share.k, b.span or share.k] | min %}

{{ coded.common(sides) }}
{% for name, it in [["a", a], ["b", b]] %}
{{ coded.blocks(name, it, is_exact) }}

{% if it.is_coded %}
alias Item_{{ name }} = {{ lib.words_type([share.k * it.bits // 32, 4] | min) }};
{% else %}
{{ lib.input(name, it.type, 4 if it.wide else 1) }}
{% endif %}
{% endfor %}

{# Where the `count` rows in `NAME_rows` start. #}
{% macro find_rows(name, it, count) %}
{% if it.is_coded %}
    let {{ name }}_downs = block_rows_{{ name }}({{ name }}_rows);
{% endif %}
{% for i in range(count) %}
    let {{ name }}_start{{ i }} = {{ ("byte_%s(stretch.%s, %s_rows[%d], 0u)" if it.is_coded else "at(p.%s, stretch.%s, %s_rows[%d], 0u)") | format(name, name, name, i) }};
{% endfor %}
{% endmacro %}

{# The runs of a dense input are loaded as they are needed, since they come from cache. #}
{% macro fetch_chunks(name, it, count) %}
{% if it.is_coded %}
{% set bits = [share.k * it.bits, 128] | min %}
{% for row in range(count) %}{% for i in range(share.k * it.bits // bits) %}
        let {{ name }}_bits{{ row }}_{{ i }} = {{ name }}[{{ name }}_start{{ row }} / {{ bits // 8 }}u + k / {{ bits // it.bits }}u + {{ i }}u];
{% endfor %}{% endfor %}
{% for i in range(share.k // it.span) %}
        let {{ name }}_column{{ i }} = fetch_blocks_{{ name }}(stretch.{{ name }}, {{ name }}_downs, block_col_{{ name }}(k) + {{ i }}u);
{% endfor %}
{% endif %}
{% endmacro %}

{% macro open_blocks(name, it, step) %}
            let {{ name }}_blocks = {{ "open_blocks_%s(%s_column%d)" | format(name, name, step // it.span) if it.is_coded else "Blocks(vec4f(0.0), vec4f(1.0))" }};
{% endmacro %}

{% macro run(name, it, row, step) -%}
Run(
{% for first in [step, step + 4] %}
{% if it.is_coded %}
{% set bits = [share.k * it.bits, 128] | min %}
                    {{ coded.four(it, "%s_bits%d_%d" | format(name, row, first * it.bits // bits), bits, first % (bits // it.bits), "%s_blocks.zeros[%d]" | format(name, row)) }},
{% elif it.wide %}
                    widen_{{ name }}({{ name }}[({{ name }}_start{{ row }} + k) / 4u + {{ first // 4 }}u]),
{% else %}
                    vec4f({% for j in range(first, first + 4) %}load_{{ name }}({{ name }}_start{{ row }} + (k + {{ j }}u) * p.{{ name }}.col), {% endfor %}),
{% endif %}
{% endfor %}
                )
{%- endmacro %}

var<workgroup> partial: array<Sums, THREADS>;

// `dot` leaves its order and its roundings to the driver.
fn add_run(x: Run, y: Run, before: f32) -> f32 {
    var sum = before;
{% for j in range(8) %}
{% set at = ["low", "high"][j // 4] ~ "[%d]" | format(j % 4) %}
    sum = fma(x.{{ at }}, y.{{ at }}, sum);
{% endfor %}
    return sum;
}

fn add_scaled(sums: Sums, raw: vec4f, of_row: f32, of_cols: vec4f) -> Sums {
{% if is_exact %}
    return sums + vec4i(raw);
{% else %}
    if is_usual(of_row){% for c in range(4) %} & is_usual(of_cols[{{ c }}]){% endfor %} {
        return fma(raw, of_row * of_cols, sums);
    }
    // Registers cannot be indexed, so each trip takes the first element and rotates.
    var terms = raw;
    var scales = of_cols;
    for (var c = 0u; c < 4u + hidden_zero(); c++) {
        terms = vec4f(terms.yzw, scaled(terms.x, unbound(of_row), unbound(scales.x)));
        scales = scales.yzwx;
    }
    return sums + terms;
{% endif %}
}

@compute @workgroup_size(THREADS)
fn main({{ lib.builtins() }}) {
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    if tile.result >= p.results {
        return;
    }
    let stretch = stretch_of(tile.result);
    let share = local / TOGETHER % TEAM;
    let slice = local / TOGETHER / TEAM * TOGETHER + local % TOGETHER;
    let row = tile.row + share / ABREAST * {{ share.m }}u;
    let col = tile.col + share % ABREAST * 4u;
    // The last row and column stand in for those past the edge, whose sums are never stored.
    let a_rows = min(row + vec4u(0u, 1u, 2u, 3u), vec4u(p.m - 1u));
    let b_rows = min(col + vec4u(0u, 1u, 2u, 3u), vec4u(p.n - 1u));
    {{ find_rows("a", a, share.m) }}
    {{ find_rows("b", b, 4) }}
{% for r in range(share.m) %}
    var sums{{ r }} = Sums(0);
{% endfor %}
    for (var k = stretch.first + {{ share.k }}u * slice; k < stretch.first + stretch.len; k += {{ tile.k }}u) {
        {{ fetch_chunks("b", b, 4) }}
        {{ fetch_chunks("a", a, share.m) }}
{% for block in range(0, share.k, span) %}
        {
            {{ open_blocks("a", a, block) }}
            {{ open_blocks("b", b, block) }}
{% for r in range(share.m) %}
            var raw{{ r }} = vec4f(0.0);
{% endfor %}
{% for step in range(block, block + span, 8) %}
            {
{% for c in range(4) %}
                let right{{ c }} = {{ run("b", b, c, step) }};
{% endfor %}
{% for r in range(share.m) %}
                let left{{ r }} = {{ run("a", a, r, step) }};
                raw{{ r }} = vec4f({% for c in range(4) %}add_run(left{{ r }}, right{{ c }}, raw{{ r }}[{{ c }}]), {% endfor %});
{% endfor %}
            }
{% endfor %}
{% for r in range(share.m) %}
            sums{{ r }} = add_scaled(sums{{ r }}, raw{{ r }}, a_blocks.scales[{{ r }}], b_blocks.scales);
{% endfor %}
        }
{% endfor %}
    }

    // Slice r adds up row r of the share.
    var sums = Sums(0);
{% for r in range(share.m) %}
    partial[share * SLICES + slice] = sums{{ r }};
    workgroupBarrier();
    if slice == {{ r }}u {
        sums = {% for i in range(slices) %}partial[share * SLICES + {{ i }}u]{{ " + " if not loop.last }}{% endfor %};
    }
    workgroupBarrier();
{% endfor %}
    if slice < {{ share.m }}u {
        let factor = row_factor_a(stretch.a, min(row + slice, p.m - 1u));
        begin_epilogue(tile.result);
        store_quad(row + slice, col, vec4f({% for c in range(4) %}scaled(f32(sums[{{ c }}]), factor, row_factor_b(stretch.b, b_rows[{{ c }}])), {% endfor %}));
        end_epilogue();
    }
}
