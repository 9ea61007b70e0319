// out[entry * parts + part] = that part's share of sum_i x[i] y[i].
//
// A team of invocations strides through its share, then adds up as a fixed tree; its first member
// writes the result. The wide form assumes contiguous vectors that start on 16 bytes.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

struct Params {
    out: Matrix,
    x: Matrix,
    y: Matrix,
    results: u32,
    n: u32,
    parts: u32,
    team: u32,
}

@group(0) @binding(1) var<storage, read_write> out: array<f32>;
var<workgroup> sums: array<f32, GROUP>;

{% set names = ["x", "y"] if partner == "y" else ["x"] %}
{% set lanes = (4 if input == "f32" else 8) if wide else 1 %}
{% for name in names %}
{% if wide %}
@group(0) @binding({{ loop.index + 1 }}) var<storage, read> {{ name }}: array<vec4u>;
{% else %}
{{ lib.input(name, loop.index + 1, input, 1) }}
{% endif %}
{% endfor %}

{% macro multiply_add(x, y) -%}
{% if partner == "one" %}sum + {{ x }}{% else %}fma({{ x }}, {{ y if partner == "y" else x }}, sum){% endif %}
{%- endmacro %}

{% if wide %}
// Adds the products of one vector's first `count` elements. What follows them may be NaN.
fn add_vector(before: vec4f, entry: u32, i: u32, count: u32) -> vec4f {
    var sum = before;
{% for name in names %}
    let {{ name }}_bits = {{ name }}[at(p.{{ name }}, entry, 0u, 0u) / {{ lanes }}u + i];
{% endfor %}
{% for half in range(lanes // 4) %}
{% for name in names %}
{% if input == "f32" %}
{% set values = "bitcast<vec4f>(" ~ name ~ "_bits)" %}
{% else %}
{% set values = "vec4f(unpack2x16float(%s_bits[%d]), unpack2x16float(%s_bits[%d]))" | format(name, 2 * half, name, 2 * half + 1) %}
{% endif %}
    let {{ name }}{{ half }} = select(vec4f(), {{ values }}, vec4u(0u, 1u, 2u, 3u) + {{ 4 * half }}u < vec4u(count));
{% endfor %}
    sum = {{ multiply_add("x" ~ half, "y" ~ half) }};
{% endfor %}
    return sum;
}

fn share(entry: u32, first: u32, stride: u32) -> f32 {
    var sum = vec4f();
    var i = first;
{% set unroll = 4 %}
    // Several loads in flight at once.
    for (; i + {{ unroll - 1 }}u * stride < p.n / {{ lanes }}u; i += {{ unroll }}u * stride) {
{% for j in range(unroll) %}
        sum = add_vector(sum, entry, i + {{ j }}u * stride, {{ lanes }}u);
{% endfor %}
    }
    for (; i < p.n / {{ lanes }}u; i += stride) {
        sum = add_vector(sum, entry, i, {{ lanes }}u);
    }
    if i * {{ lanes }}u < p.n {
        sum = add_vector(sum, entry, i, p.n % {{ lanes }}u);
    }
    return (sum.x + sum.y) + (sum.z + sum.w);
}
{% else %}
fn share(entry: u32, first: u32, stride: u32) -> f32 {
    var sum = 0.0;
    for (var i = first; i < p.n; i += stride) {
        sum = {{ multiply_add("load_x(at(p.x, entry, i, 0u))", "load_y(at(p.y, entry, i, 0u))") }};
    }
    return sum;
}
{% endif %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let result = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    var sum = 0.0;
    if result < p.results {
        sum = share(result / p.parts, result % p.parts * p.team + member, p.parts * p.team);
    }
    for (var half = p.team / 2u; half > 0u; half /= 2u) {
        if member >= half && member < 2u * half {
            sums[local] = sum;
        }
        workgroupBarrier();
        if member < half {
            sum += sums[local + half];
        }
    }
    if result < p.results && member == 0u {
        out[at(p.out, 0u, result, 0u)] = sum;
    }
}
