// What happens to a sum on its way to D; src/op/epilogue.rs has the formula. An invocation works
// within one entry, between `begin_epilogue` and `end_epilogue`.
//
// Plain arithmetic serves where every factor is tame and the result ordinary. Any other element is
// computed again in unbounded numbers.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}
{% if by_rows or by_inner %}
{% include "lib/groups.wgsl" %}
{% endif %}
{% set is_real, is_single = not number.is_complex, number.name == "f32" %}
{% set has_amax = is_single or (is_real and f64_amax) %}

alias Item_d = {{ lib.words_type(quads.size) if quads else "atomic<u32>" if is_single else "Words" }};
alias Item_amax = atomic<{{ "u64" if has_amax and not is_single else "u32" }}>;

struct Output {
    // The entry's number in the call, in C and in D.
    own: u32,
    in_c: u32,
    in_d: u32,
    uses_sum: bool,
    uses_c: bool,
    is_tame: bool,
    // The factors of the sum, of C and of Y, as far as they are the same for the whole entry.
    of_sum: Num,
    of_c: Num,
    of_y: Real,
    largest: Real,
}

var<private> output: Output;
{% if by_rows %}
// Of the entry's own rows.
var<private> rows_end: u32;
{% endif %}

// Added to a loop's count, it keeps a compiler from spending its time on a copy of the body for each trip.
fn hidden_zero() -> u32 {
    return p.extent >> 2u;
}

{% if is_real %}
fn varies(scale: Factor) -> bool {
    return (scale.m.row | scale.m.col) != 0u;
}

fn whole(scale: Factor, entry: u32) -> Real {
    return select(read_factor(scale, entry), Real(1), varies(scale));
}

fn scale_at(scale: Factor, row: u32, col: u32) -> Real {
    if varies(scale) {
        return read_wide(scale.m, at(scale.m, output.own, row, col));
    }
    return Real(1);
}

{% if is_single %}
const EXP_LIMIT = 80.0;

fn exponential(x: Real) -> Real {
    return exp(x);
}
{% else %}
const EXP_LIMIT = 700.0;

// Shader languages have no f64 exp. x is n ln 2 plus a rest, on which the series is exact to f64.
fn exponential(x: Real) -> Real {
    let n = i32(round(f32(x) * 1.442695));
    let rest = fma(Real(-n), Real(1.90821492927058770002e-10), fma(Real(-n), Real(6.93147180369123816490e-01), x));
    var series = Real(1);
{% for term in range(13, 0, -1) %}
    series = fma(series, rest * Real(1.0 / {{ term }}.0), Real(1));
{% endfor %}
    return series * real_from(vec2u(0u, u32(n + 1023) << 20u));
}
{% endif %}

fn unless_nan(x: Real, y: Real) -> Real {
    return from_words(select(to_words(y), to_words(x), is_nan(x)));
}

fn rectified(x: Real) -> Real {
    return unless_nan(x, max(x, Real(0)));
}

// GELU's tanh form is x times a sigmoid too. Clamping first keeps every step finite.
fn gated_number(x: Real) -> Real {
    let linear = select(Real(1), Real(1.5957691216057308), p.activation == GELU);
    let cubic = select(Real(0), Real(0.044715 * 1.5957691216057308), p.activation == GELU);
    let bounded = clamp(x, Real(-2.0 * EXP_LIMIT), Real(EXP_LIMIT));
    let gate = bounded * fma(bounded * bounded, cubic, linear);
    let y = x / (Real(1) + exponential(-clamp(gate, Real(-EXP_LIMIT), Real(EXP_LIMIT))));
    return select(y, Real(0), gate < Real(-EXP_LIMIT));
}

fn gated(x: Real) -> Real {
    return unless_nan(x, gated_number(x));
}

fn activated(x: Real) -> Real {
    if p.activation == RELU {
        return rectified(x);
    }
    if p.activation != 0u {
        return gated(x);
    }
    return x;
}
{% endif %}

fn begin_epilogue(entry: u32) {
    let own = listed(p.table, entry, 0u);
    let alpha = read_factor(p.factors[ALPHA], own);
    let beta = read_factor(p.factors[BETA], own);
    let in_c = listed(p.table, entry, 3u);
    let are_tame = (is_zero(alpha) || is_tame(alpha)) && (is_zero(beta) || is_tame(beta));
    let in_d = listed(p.table, entry, 4u);
    output = Output(own, in_c, in_d, !is_zero(alpha), !is_zero(beta), are_tame, alpha, beta, Real(1), Real(0));
{% if is_real %}
    let scales = vec4({% for x in "ABCD" %}whole(p.factors[SCALE_{{ x }}], own), {% endfor %});
    output.is_tame &= {% for i in range(4) %}is_tame(scales[{{ i }}]){{ " & " if not loop.last }}{% endfor %};
    output.of_sum = output.of_sum * scales.x * scales.y;
    output.of_c *= scales.z;
    output.of_y = scales.w;
{% endif %}
{% if by_rows %}
    rows_end = group_edge(entry + 1u, p.m);
{% elif by_inner %}
    output.uses_sum &= group_edge(entry, p.k) < group_edge(entry + 1u, p.k);
{% endif %}
}

fn end_epilogue() {
{% if has_amax %}
    if p.amax.place != 0u {
        // Magnitudes order as their bits do, so the result does not depend on who comes first.
        let i = at(p.amax, output.own, 0u, 0u);
{% if is_single %}
        if to_words(output.largest) > atomicLoad(&amax[i]) {
            atomicMax(&amax[i], to_words(output.largest));
        }
{% else %}
        atomicMax(&amax[i], bitcast<u64>(output.largest));
{% endif %}
    }
{% endif %}
}

fn uses_old_d() -> bool {
    return output.uses_c && p.c.place == 0u;
}

// An element's own terms. Those that are not used are zero.
struct Terms {
    sum: Num,
    c: Num,
    bias: Num,
}

fn terms_of(row: u32, col: u32, sum: Num, old: Num) -> Terms {
    var terms = Terms(select(Num(), sum, output.uses_sum), old, Num());
    if output.uses_c && p.c.place != 0u {
        terms.c = read_any(p.c, at(p.c, output.in_c, row, col));
    }
    if p.bias.place != 0u {
        terms.bias = read_any(p.bias, at(p.bias, output.own, row, col));
    }
    return terms;
}

// The factors of the sum, of C and of Y.
struct Factors {
    of_sum: Unbounded,
    of_c: Unbounded,
    of_y: Unbounded,
}

fn with_factor(known: Factors, i: u32, row: u32, col: u32) -> Factors {
    let given = p.factors[i];
    var value = host_value(given);
    if given.m.place != 0u {
        value = read_wide(given.m, at(given.m, output.own, row, col));
    }
    var all = known;
    if i == SCALE_D {
        all.of_y = unbound(value);
    } else if i == BETA || i == SCALE_C {
        all.of_c = product(all.of_c, unbound(value));
    } else {
        all.of_sum = product(all.of_sum, unbound(value));
    }
    return all;
}

fn unbounded_blend(row: u32, col: u32, terms: Terms) -> Num {
    let one = unbound(Num(Real(1){{ ", Real(0)" if not is_real }}));
    var factors = Factors(one, one, one);
{% set count = 6 if is_real else 2 %}
{% if quads %}
    for (var i = 0u; i < {{ count }}u + hidden_zero(); i++) {
        factors = with_factor(factors, i, row, col);
    }
{% else %}
    // Here a loop would slow a tiny product, even one that never takes it.
{% for i in range(count) %}
    factors = with_factor(factors, {{ i }}u, row, col);
{% endfor %}
{% endif %}
    var y = unbound(Num());
    if output.uses_sum {
        y = product(factors.of_sum, unbound(terms.sum));
    }
    if output.uses_c {
        y = product_add(factors.of_c, unbound(terms.c), y);
    }
{% if is_real %}
    if p.bias.place != 0u {
        y = product_add(UnboundedReal(Real(1), 0), unbound(terms.bias), y);
    }
    // Every activation is linear this far from 1, either way.
    let near = clamp(y.exponent, -60, 60);
    y = shifted(unbound(activated(y.mantissa * power_of_two(near))), y.exponent - near);
    output.largest = larger(output.largest, bound(y));
    y = product(y, factors.of_y);
{% endif %}
    return bound(y);
}

// The whole formula for one element, short of rounding.
fn blend(row: u32, col: u32, sum: Num, old: Num) -> Num {
    let terms = terms_of(row, col, sum, old);
    var is_plain = output.is_tame & !is_subnormal(terms.sum) & !is_subnormal(terms.c);
{% if is_real %}
    let scales = vec4({% for x in "ABCD" %}scale_at(p.factors[SCALE_{{ x }}], row, col), {% endfor %});
    is_plain &= {% for i in range(4) %}is_tame(scales[{{ i }}]){{ " & " if not loop.last }}{% endfor %};
{% endif %}
    var y = Num();
    if output.uses_sum {
        y = multiply(output.of_sum{{ " * scales.x * scales.y" if is_real }}, sum);
    }
    if output.uses_c {
        y = multiply_add(output.of_c{{ " * scales.z" if is_real }}, terms.c, y);
    }
    if p.bias.place != 0u {
        y += terms.bias;
    }
    if !(is_plain & (is_ordinary(y) | (is_zero(terms.sum) & is_zero(terms.c) & is_zero(terms.bias)))) {
        return unbounded_blend(row, col, terms);
    }
{% if is_real %}
    y = activated(y);
    output.largest = larger(output.largest, y);
    y *= output.of_y * scales.w;
{% endif %}
    return y;
}

{% if is_single %}
// The test in `blend`, on four elements.
fn are_plain(y: vec4f, sums: vec4f, c: vec4f) -> bool {
    let of_sums = bitcast<vec4u>(sums) << vec4u(1u);
    let of_c = bitcast<vec4u>(c) << vec4u(1u);
    let subnormal = min(of_sums - 1u, of_c - 1u) < vec4u(0xffffffu);
    let ordinary = vec4({% for j in range(4) %}is_ordinary(y[{{ j }}]), {% endfor %});
    return !any(subnormal | (!ordinary & ((of_sums | of_c) != vec4u())));
}
{% endif %}

{% if quads %}
{% if tabulates %}
// No term varies both ways, so each is a row's part times a column's, or plus it for the bias. A kernel with
// shared memory and registers to spare tabulates these parts for its tile, and sets them before each store.
// They are the factors of the sum, of C and of Y, and the bias. All are zero unless all are tame.
var<private> of_row: vec4f;
var<private> of_cols: mat4x4f;

fn part(scale: Factor, is_row: bool, row: u32, col: u32) -> f32 {
    if select(scale.m.col, scale.m.row, is_row) == 0u {
        return 1.0;
    }
    return read_wide(scale.m, at(scale.m, output.own, row, col));
}

// A row's parts take in the scalars.
fn parts(is_row: bool, index: u32) -> vec4f {
    if p.extent != FUSED || index >= select(p.n, {{ lib.rows_end(by_rows) }}, is_row) {
        return vec4f(0.0);
    }
    let row = select(0u, index, is_row);
    let col = index - row;
    let whole = select(vec3f(1.0), vec3f(output.of_sum, output.of_c, output.of_y), is_row);
    var bias = 0.0;
    if p.bias.place != 0u && is_row == (p.bias.row != 0u) {
        bias = read_any(p.bias, at(p.bias, output.own, row, col));
    }
    let scales = vec4({% for x in "ABCD" %}part(p.factors[SCALE_{{ x }}], is_row, row, col), {% endfor %});
    let are_tame = output.is_tame & (is_zero(bias) | is_ordinary(bias)){% for i in range(4) %} & is_tame(scales[{{ i }}]){% endfor %};
    return select(vec4f(0.0), vec4f(whole * vec3f(scales.x * scales.y, scales.zw), bias), are_tame);
}

// Four elements before their activation, and their factors after it.
struct Blended {
    y: vec4f,
    of_y: vec4f,
}

fn tabulated(row_parts: vec4f, sums: vec4f, c: vec4f, uses_c: bool, uses_sum: bool) -> Blended {
    let of_run = transpose(of_cols);
    let bias = row_parts.w + of_run[3];
    let rest = select(bias, fma(row_parts.y * of_run[1], c, bias), uses_c);
    return Blended(select(rest, fma(row_parts.x * of_run[0], sums, rest), uses_sum), row_parts.z * of_run[2]);
}

// As `blend`, on four elements, unless one is not plain.
fn blend_quad(row: u32, col: u32, sums: vec4f, old: vec4f, result: ptr<function, vec4f>) -> bool {
    var c = old;
    for (var j = 0u; j < 4u && output.uses_c && p.c.place != 0u; j++) {
        c = vec4f(c.yzw, read_any(p.c, at(p.c, output.in_c, row, col + j)));
    }
    let run = tabulated(of_row, sums, c, output.uses_c, output.uses_sum);
    if !are_plain(run.y, sums, c) || any(run.of_y == vec4f(0.0)) {
        return false;
    }
    var y = run.y;
    if p.activation == RELU {
        y = vec4f({% for j in range(4) %}rectified(y[{{ j }}]), {% endfor %});
    } else if p.activation != 0u {
        y = vec4f({% for j in range(4) %}gated(y[{{ j }}]), {% endfor %});
    }
    output.largest = larger(output.largest, larger(larger(y.x, y.y), larger(y.z, y.w)));
    *result = y * run.of_y;
    return true;
}
{% endif %}

fn quad_at(row: u32, col: u32) -> u32 {
    return at(p.d, output.in_d, row, col) / 4u;
}

fn put_quad(i: u32, codes: vec4u) {
    d[i] = {{ lib.words_type(quads.size) }}(
{% for j in range(4) %}
        (codes[{{ j }}] << {{ j * quads.size % 4 * 8 }}u){{ "," if (j + 1) * quads.size % 4 == 0 else " |" }}
{% endfor %}
    );
}

// Four sums of one row, from a column that is a multiple of four.
fn store_quad(row: u32, col: u32, sums: Quad) {
    if row >= {{ lib.rows_end(by_rows) }} || col >= p.n {
        return;
    }
    let i = quad_at(row, col);
    var old = vec4f(0.0);
    if uses_old_d() {
        let bits = d[i];
        old = vec4f({{ lib.unpack(quads, "bits", 4 * quads.size, 0, 4) }});
    }
    var y = vec4f(0.0);
    var is_done = false;
    if p.extent != FUSED {
        y = select(vec4f(0.0), output.of_sum * sums, output.uses_sum);
        y = select(y, fma(vec4f(output.of_c), old, y), output.uses_c);
        is_done = output.is_tame & are_plain(y, sums, old);
        y *= output.of_y;
    }{% if tabulates %} else {
        is_done = blend_quad(row, col, sums, old, &y);
    }{% endif %}
    if !is_done {
        // Registers cannot be indexed, so each trip takes the first element and rotates.
        var left = sums;
        y = old;
        for (var j = 0u; j < 4u{{ " + hidden_zero()" if tabulates }}; j++) {
{% if tabulates %}
            y = vec4f(y.yzw, unbounded_blend(row, col + j, terms_of(row, col + j, left.x, y.x)));
{% else %}
            y = vec4f(y.yzw, blend(row, col + j, left.x, y.x));
{% endif %}
            left = left.yzwx;
        }
    }
    put_quad(i, vec4u({% for j in range(4) %}encode({{ quads.kind }}, y[{{ j }}]), {% endfor %}));
}
{% else %}
{% if is_single %}
{{ lib.store_bits("d") }}
{% endif %}

fn put_d(i: u32, y: Num) {
{% if is_single %}
    // A tiny product would notice the cost of looking its type up.
    if p.d.kind == F32 {
        atomicStore(&d[i], to_words(y));
    } else {
        store_bits_d(i, size_of(p.d.kind), encode(p.d.kind, y));
    }
{% else %}
    d[i] = to_words(y);
{% endif %}
}

fn store_one(row: u32, col: u32, sum: Num) {
    let i = at(p.d, output.in_d, row, col);
    var old = Num();
    if uses_old_d() {
{% if is_single %}
        let size = size_of(p.d.kind);
        old = decode(p.d.kind, atomicLoad(&d[i * size / 4u]) >> (i * size % 4u * 8u));
{% else %}
        old = from_words(d[i]);
{% endif %}
    }
    put_d(i, blend(row, col, sum, old));
}

// For an invocation with one element to store, which would notice the cost of reading every factor.
fn store_only(entry: u32, row: u32, col: u32, sum: Num) {
    if p.extent == PLAIN {
        let alpha = host_value(p.factors[ALPHA]);
        let y = multiply(alpha, sum);
        if is_ordinary(y) || is_zero(sum) {
            put_d(at(p.d, entry, row, col), y);
            return;
        }
    }
    begin_epilogue(entry);
    store_one(row, col, sum);
    end_epilogue();
}

fn store_quad(row: u32, col: u32, sums: Quad) {
{% if is_single %}
    // Most products with unaligned rows only scale their sums, and so do those that store partial sums.
    let y = output.of_sum * sums;
    if p.extent == PLAIN && p.d.kind == F32 && row < {{ lib.rows_end(by_rows) }} && col + 4u <= p.n && are_plain(y, sums, vec4f(0.0)) {
        let i = at(p.d, output.in_d, row, col);
{% for j in range(4) %}
        atomicStore(&d[i + {{ j }}u * p.d.col], to_words(y[{{ j }}]));
{% endfor %}
        return;
    }
{% endif %}
    for (var j = 0u; j < 4u && row < {{ lib.rows_end(by_rows) }} && col + j < p.n; j++) {
        store_one(row, col + j, lane(sums, j));
    }
}
{% endif %}
