// out[entry][part] = that part's share of a reduction of x, or of sum_i x[i] y[i].
//
// A team of invocations strides through its share, then joins its results as a fixed tree; its first
// member writes the result. The wide form assumes contiguous vectors that start on 16 bytes.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

struct Params {
    grid: Grid,
    out: Matrix,
    x: Matrix,
    y: Matrix,
    table: Matrix,
    largest: Matrix,
    results: u32,
    n: u32,
    parts: u32,
    team: u32,
    root: u32,
}

{% set names = ["x", "y"] if reduction == "Dot" else ["x"] %}
{% set lanes = 16 // input.size if wide else 1 %}
{% set width = 4 if wide else 1 %}
alias Sum = {{ "Num" if result.is_complex else "Real" }};

@group(0) @binding(1) var<storage, read_write> out: array<{{ lib.words_type(result.size // 4) }}>;
{% for name in names %}
{% if wide %}
@group(0) @binding({{ loop.index + 1 }}) var<storage, read> {{ name }}: array<vec4u>;
{% else %}
{{ lib.input(name, loop.index + 1, input, 1) }}
{% endif %}
{% endfor %}
{{ lib.sides(4, 2) }}

var<workgroup> sums: array<Sum, GROUP>;

// A power of two that keeps the squares of the elements that matter within range.
fn unit_of(entry: u32) -> Real {
    if p.largest.place == 0u {
        return Real(1);
    }
    let i = at(p.largest, entry, 0u, 0u);
{% if number.real == "f32" %}
    let exponent = side_word(p.largest, i) >> 23u;
    return select(select(1.0, 0x1p80f, exponent < 127u - 32u), 0x1p-80f, exponent > 127u + 32u);
{% else %}
    let exponent = side_word(p.largest, 2u * i + 1u) >> 20u;
    return real_from(vec2u(0u, select(select(1023u, 1623u, exponent < 1023u - 300u), 423u, exponent > 1023u + 300u) << 20u));
{% endif %}
}

fn join(a: Sum, b: Sum) -> Sum {
    return {{ "larger(a, b)" if reduction == "Largest" else "a + b" }};
}

fn take(sum: Sum, x: Num, y: Num, unit: Real) -> Sum {
{% if reduction == "Dot" %}
    return multiply_add(x, y, sum);
{% elif reduction == "Itself" %}
    return multiply_add(x, conjugated(x, p.x.conj ^ p.y.conj), sum);
{% elif reduction == "Squares" %}
    let v = x * unit;
    return {{ "fma(v.x, v.x, fma(v.y, v.y, sum))" if number.is_complex else "fma(v, v, sum)" }};
{% else %}
    return join(sum, {{ "larger(x.x, x.y)" if number.is_complex and reduction == "Largest" else "x" }});
{% endif %}
}

alias Lanes = array<Sum, {{ width }}>;

// Takes in one load's first `count` elements. What follows them may be NaN.
fn add_vector(before: Lanes, starts: vec2u, i: u32, count: u32, unit: Real) -> Lanes {
    var sum = before;
{% for name in names %}
{% if wide %}
    let {{ name }}_bits = {{ name }}[starts.{{ name }} / {{ lanes }}u + i];
{% else %}
    let {{ name }}0 = load_{{ name }}(starts.{{ name }} + i * p.{{ name }}.row);
{% endif %}
{% endfor %}
{% for j in range(lanes) %}
{% for name in names if wide %}
    let {{ name }}{{ j }} = select(0.0, {{ lib.unpack(input, name ~ "_bits", 16, j, 1) }} {{ j }}u < count);
{% endfor %}
    sum[{{ j % 4 }}] = take(sum[{{ j % 4 }}], x{{ j }}, {{ names[-1] }}{{ j }}, unit);
{% endfor %}
    return sum;
}

fn share(starts: vec2u, first: u32, stride: u32, unit: Real) -> Sum {
    var sum = Lanes();
    var i = first;
    // Several loads in flight at once.
    for (; i + 3u * stride < p.n / {{ lanes }}u; i += 4u * stride) {
{% for j in range(4) %}
        sum = add_vector(sum, starts, i + {{ j }}u * stride, {{ lanes }}u, unit);
{% endfor %}
    }
    for (; i * {{ lanes }}u < p.n; i += stride) {
        sum = add_vector(sum, starts, i, p.n - i * {{ lanes }}u, unit);
    }
    return {{ "join(join(sum[0], sum[1]), join(sum[2], sum[3]))" if wide else "sum[0]" }};
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let result = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    // Teams past the end only keep the barriers company.
    let entry = min(result, p.results - 1u) / p.parts;
    let own = listed(p.table, entry, 0u);
    let unit = unit_of(own);
    let starts = vec2u(at(p.x, listed(p.table, entry, 1u), 0u, 0u), at(p.y, listed(p.table, entry, 2u), 0u, 0u));
    var sum = Sum();
    if result < p.results {
        sum = share(starts, result % p.parts * p.team + member, p.parts * p.team, unit);
    }
    for (var half = p.team / 2u; half > 0u; half /= 2u) {
        if member >= half && member < 2u * half {
            sums[local] = sum;
        }
        workgroupBarrier();
        if member < half {
            sum = join(sum, sums[local + half]);
        }
    }
    if result < p.results && member == 0u {
{% if result.is_complex %}
        out[at(p.out, own, result % p.parts, 0u)] = to_words(sum);
{% else %}
        if p.root != 0u {
            sum = sqrt(sum) / unit;
        }
        out[at(p.out, own, result % p.parts, 0u)] = real_words(sum);
{% endif %}
    }
}
