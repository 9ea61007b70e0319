// D = epilogue(A B) where either input is in a block format, and k is made of whole runs of eight.
//
// Nothing is staged: an invocation decodes a run of each of its rows and columns into registers, multiplies the codes,
// and then scales each run's sum. The invocations that have the same share split k, and add their sums in a fixed order.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/coded.wgsl" as coded %}
{% include "lib/product.wgsl" %}

const THREADS = {{ threads }}u;
const SLICES = {{ slices }}u;
const ABREAST = {{ tile.n // 4 }}u;

alias Sums = {{ "vec4i" if is_exact else "vec4f" }};

{{ coded.common() }}
{{ coded.input("a", a, true, is_exact) }}
{{ coded.input("b", b, true, is_exact) }}

var<workgroup> partial: array<Sums, THREADS>;

// `dot` leaves its order and its roundings to the driver.
fn run_sum(x: Run, y: Run) -> f32 {
    var sum = x.low.x * y.low.x;
{% for j in range(1, 8) %}
{% set at = ["low", "high"][j // 4] ~ "[%d]" | format(j % 4) %}
    sum = fma(x.{{ at }}, y.{{ at }}, sum);
{% endfor %}
    return sum;
}

@compute @workgroup_size(THREADS)
fn main({{ lib.builtins() }}) {
    let tile = tile_of(group_index(group, groups), {{ tile.m }}u, {{ tile.n }}u);
    if tile.result >= p.results {
        return;
    }
    let stretch = stretch_of(tile.result);
    let slice = local % SLICES;
    let row = tile.row + local / SLICES / ABREAST * {{ share.m }}u;
    let col = tile.col + local / SLICES % ABREAST * 4u;
    // The last row and column stand in for those past the edge, whose sums are never stored.
    let cols = min(vec4u(col) + vec4u(0u, 1u, 2u, 3u), vec4u(p.n - 1u));
{% for r in range(share.m) %}
    var sums{{ r }} = Sums(0);
{% endfor %}
    for (var k = stretch.first + 8u * slice; k < stretch.first + stretch.len; k += {{ tile.k }}u) {
{% for c in range(4) %}
        let y{{ c }} = run_b(stretch.b, cols[{{ c }}], k);
{% endfor %}
{% for r in range(share.m) %}
        {
            let x = run_a(stretch.a, min(row + {{ r }}u, p.m - 1u), k);
            let raw = vec4f({% for c in range(4) %}run_sum(x, y{{ c }}), {% endfor %});
{% if is_exact %}
            sums{{ r }} += vec4i(raw);
{% else %}
            if is_usual(x.scale){% for c in range(4) %} & is_usual(y{{ c }}.scale){% endfor %} {
                sums{{ r }} = fma(raw, x.scale * vec4f({% for c in range(4) %}y{{ c }}.scale, {% endfor %}), sums{{ r }});
            } else {
                sums{{ r }} += vec4f({% for c in range(4) %}scaled(raw[{{ c }}], unbound(x.scale), unbound(y{{ c }}.scale)), {% endfor %});
            }
{% endif %}
        }
{% endfor %}
    }

    // Slice r adds up row r of the share.
    var sums = Sums(0);
{% for r in range(share.m) %}
    partial[local] = sums{{ r }};
    workgroupBarrier();
    if slice == {{ r }}u {
        sums = {% for i in range(slices) %}partial[local - slice + {{ i }}u]{{ " + " if not loop.last }}{% endfor %};
    }
    workgroupBarrier();
{% endfor %}
    if slice < {{ share.m }}u {
        let factor = row_factor_a(stretch.a, min(row + slice, p.m - 1u));
        begin_epilogue(tile.result);
        store_quad(row + slice, col, vec4f({% for c in range(4) %}scaled(f32(sums[{{ c }}]), factor, row_factor_b(stretch.b, cols[{{ c }}])), {% endfor %}));
        end_epilogue();
    }
}
