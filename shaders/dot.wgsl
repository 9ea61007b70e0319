// out[entry][part] = that part's share of a reduction of x, or of sum_i x[i] y[i].
//
// A team of invocations strides through its share in blocks of four loads, then joins its results as a
// fixed tree; its first member writes the result.
// The wide form assumes contiguous vectors that start on 16 bytes.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

{% set names = ["x", "y"] if reduction == "Dot" else ["x"] %}
{% set lanes = 16 // input.size if wide else 1 %}
{% set width = 4 if wide else 1 %}
alias Sum = {{ "Num" if result.is_complex else "Real" }};

alias Item_out = {{ lib.words_type(result.size // 4) }};
{% for name in names if not wide %}
{{ lib.input(name, input, 1) }}
{% endfor %}

var<workgroup> sums: array<Sum, GROUP>;

// The exponent that brings the largest element near 1, so that the squares that matter are within range.
fn shift_of(entry: u32) -> i32 {
    if p.largest.place == 0u {
        return 0;
    }
    let i = at(p.largest, entry, 0u, 0u);
    let field = side_word(p.largest, {{ "i" if number.real == "f32" else "2u * i + 1u" }}) >> FIELD_SHIFT;
    return clamp(BIAS - i32(field), 1 - BIAS, BIAS - 1);
}

fn square_add(x: Real, shift: i32, sum: Real) -> Real {
    let v = select(x * power_of_two(shift), lifted(x) * power_of_two(max(shift, 0) + 1 - BIAS), field_of(x) == 0);
    return fma(v, v, sum);
}

fn join(a: Sum, b: Sum) -> Sum {
    return {{ "larger(a, b)" if reduction == "Largest" else "a + b" }};
}

fn take(sum: Sum, x: Num, y: Num, shift: i32) -> Sum {
{% if reduction == "Dot" %}
    return multiply_add(x, y, sum);
{% elif reduction == "Itself" %}
    return multiply_add(x, conjugated(x, p.x.conj ^ p.y.conj), sum);
{% elif reduction == "Squares" %}
    return {{ "square_add(x.x, shift, square_add(x.y, shift, sum))" if number.is_complex else "square_add(x, shift, sum)" }};
{% else %}
    return join(sum, {{ "larger(x.x, x.y)" if number.is_complex and reduction == "Largest" else "x" }});
{% endif %}
}

alias Lanes = array<Sum, {{ width }}>;

// Takes in one load's first `count` elements. What follows them may be NaN.
fn add_vector(before: Lanes, starts: vec2u, i: u32, count: u32, shift: i32) -> Lanes {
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
    sum[{{ j % 4 }}] = take(sum[{{ j % 4 }}], x{{ j }}, {{ names[-1] }}{{ j }}, shift);
{% endfor %}
    return sum;
}

// A sum of blocks, and by how much rounding has left it too large. Without that, terms of one sign would drift.
struct Total {
    sum: Sum,
    excess: Sum,
}

// `root` is 0 or 1.
fn kept(x: Sum) -> Sum {
    return {{ "Sum(opaque(x.x, p.root >> 1u), opaque(x.y, p.root >> 1u))" if result.is_complex else "opaque(x, p.root >> 1u)" }};
}

fn add_block(total: Total, lanes: Lanes) -> Total {
    let block = {{ "join(join(lanes[0], lanes[1]), join(lanes[2], lanes[3]))" if wide else "lanes[0]" }};
{% if reduction == "Largest" %}
    return Total(join(total.sum, block), Sum());
{% else %}
    let due = kept(kept(block) - total.excess);
    let sum = kept(total.sum + due);
    let excess = kept(kept(sum - total.sum) - due);
    return Total(sum, select(Sum(), excess, is_real_finite({{ "magnitude(sum)" if result.is_complex else "sum" }})));
{% endif %}
}

fn share(starts: vec2u, first: u32, stride: u32, shift: i32) -> Sum {
    var total = Total();
    var i = first;
    // Several loads in flight at once.
    for (; i + 3u * stride < p.n / {{ lanes }}u; i += 4u * stride) {
        var block = Lanes();
{% for j in range(4) %}
        block = add_vector(block, starts, i + {{ j }}u * stride, {{ lanes }}u, shift);
{% endfor %}
        total = add_block(total, block);
    }
    var last = Lanes();
    for (; i * {{ lanes }}u < p.n; i += stride) {
        last = add_vector(last, starts, i, p.n - i * {{ lanes }}u, shift);
    }
    return add_block(total, last).sum;
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let result = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    // Teams past the end only keep the barriers company.
    let entry = min(result, p.results - 1u) / p.parts;
    let own = listed(p.table, entry, 0u);
    let shift = shift_of(own);
    let starts = vec2u(at(p.x, listed(p.table, entry, 1u), 0u, 0u), at(p.y, listed(p.table, entry, 2u), 0u, 0u));
    var sum = Sum();
    if result < p.results {
        sum = share(starts, result % p.parts * p.team + member, p.parts * p.team, shift);
    }
    {{ lib.join_team("sum", "sums", "join") }}
    if result < p.results && member == 0u {
{% if result.is_complex %}
        out[at(p.out, own, result % p.parts, 0u)] = to_words(sum);
{% else %}
        if p.root != 0u {
            sum = bound_real(normalised(sqrt(sum), -shift));
        }
        out[at(p.out, own, result % p.parts, 0u)] = real_words(sum);
{% endif %}
    }
}
