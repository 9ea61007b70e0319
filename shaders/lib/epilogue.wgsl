// What happens to a sum on its way to D; src/backend/dense.rs has the formula. An invocation works
// within one entry, between `begin_epilogue` and `end_epilogue`.
// Takes bindings 1 and 2, and the parameters e, activation, extent, m and n.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}
{% set is_real, is_single = not number.is_complex, number.name == "f32" %}
{% set tabulates = tabulates is defined and tabulates %}
{% set has_amax = is_single or (is_real and f64_amax) %}

struct Epilogue {
    d: Matrix,
    amax: Matrix,
    c: Matrix,
    table: Matrix,
    bias: Matrix,
    alpha: Factor,
    beta: Factor,
    scale_a: Factor,
    scale_b: Factor,
    scale_c: Factor,
    scale_d: Factor,
}

@group(0) @binding(1) var<storage, read_write> d: array<{{ lib.words_type(quads.size) if quads else "atomic<u32>" if is_single else "Words" }}>;
{% if has_amax %}
@group(0) @binding(2) var<storage, read_write> amax: array<atomic<{{ "u32" if is_single else "u64" }}>>;
{% endif %}

// The values of `extent`, as `Terms` in src/backend/dense.rs has them.
const PLAIN = 0u;
const FUSED = 2u;

struct Output {
    // The entry's number in the call, in C and in D.
    own: u32,
    in_c: u32,
    in_d: u32,
    uses_sum: bool,
    uses_c: bool,
    // The factors of the sum, of C and of Y, as far as they are the same for the whole entry.
    of_sum: Num,
    of_c: Num,
    of_y: Real,
    largest: Real,
}

var<private> output: Output;

{% if is_real %}
fn varies(scale: Factor) -> bool {
    return (scale.m.row | scale.m.col) != 0u;
}

fn whole(scale: Factor, entry: u32) -> Real {
    return select(read_factor(scale, entry), Real(1), varies(scale));
}

fn scaled(x: Real, scale: Factor, row: u32, col: u32) -> Real {
    if varies(scale) {
        return x * read_wide(scale.m, at(scale.m, output.own, row, col));
    }
    return x;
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

const RELU = 1u;
const GELU = 2u;

fn unless_nan(x: Real, y: Real) -> Real {
    return from_words(select(to_words(y), to_words(x), is_nan(x)));
}

fn rectified(x: Real) -> Real {
    return unless_nan(x, max(x, Real(0)));
}

// GELU's tanh form is x times a sigmoid too. Clamping first keeps every step finite.
fn gated(x: Real) -> Real {
    let linear = select(Real(1), Real(1.5957691216057308), p.activation == GELU);
    let cubic = select(Real(0), Real(0.044715 * 1.5957691216057308), p.activation == GELU);
    let bounded = clamp(x, Real(-2.0 * EXP_LIMIT), Real(EXP_LIMIT));
    let gate = bounded * fma(bounded * bounded, cubic, linear);
    let y = x / (Real(1) + exponential(-clamp(gate, Real(-EXP_LIMIT), Real(EXP_LIMIT))));
    return unless_nan(x, select(y, Real(0), gate < Real(-EXP_LIMIT)));
}
{% endif %}

fn begin_epilogue(entry: u32) {
    let own = listed(p.e.table, entry, 0u);
    let alpha = read_factor(p.e.alpha, own);
    let beta = read_factor(p.e.beta, own);
    let in_c = listed(p.e.table, entry, 3u);
    output = Output(own, in_c, listed(p.e.table, entry, 4u), !is_zero(alpha), !is_zero(beta), alpha, beta, Real(1), Real(0));
{% if is_real %}
    output.of_sum *= whole(p.e.scale_a, own) * whole(p.e.scale_b, own);
    output.of_c *= whole(p.e.scale_c, own);
    output.of_y = whole(p.e.scale_d, own);
{% endif %}
}

fn end_epilogue() {
{% if has_amax %}
    if p.e.amax.place != 0u {
        // Magnitudes order as their bits do, so the result does not depend on who comes first.
        let i = at(p.e.amax, output.own, 0u, 0u);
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
    return output.uses_c && p.e.c.place == 0u;
}

// The whole formula for one element, short of rounding.
fn blend(row: u32, col: u32, sum: Num, old: Num) -> Num {
    var y = Num();
    if output.uses_sum {
        y = multiply({{ "scaled(scaled(output.of_sum, p.e.scale_a, row, col), p.e.scale_b, row, col)" if is_real else "output.of_sum" }}, sum);
    }
    if output.uses_c {
        var c = old;
        if p.e.c.place != 0u {
            c = read_any(p.e.c, at(p.e.c, output.in_c, row, col));
        }
        y = multiply_add({{ "scaled(output.of_c, p.e.scale_c, row, col)" if is_real else "output.of_c" }}, c, y);
    }
{% if is_real %}
    if p.e.bias.place != 0u {
        y += read_any(p.e.bias, at(p.e.bias, output.own, row, col));
    }
    if p.activation == RELU {
        y = rectified(y);
    } else if p.activation != 0u {
        y = gated(y);
    }
    output.largest = larger(output.largest, y);
    y *= scaled(output.of_y, p.e.scale_d, row, col);
{% endif %}
    return y;
}

{% if quads %}
{% if tabulates %}
// No term varies both ways, so each is a row's part times a column's, or plus it for the bias. A kernel with
// shared memory and registers to spare tabulates these parts for its tile, and sets them before each store.
// They are the factors of the sum, of C and of Y, and the bias.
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
    if p.extent != FUSED || index >= select(p.n, p.m, is_row) {
        return vec4f();
    }
    let row = select(0u, index, is_row);
    let col = index - row;
    let whole = select(vec3f(1.0), vec3f(output.of_sum, output.of_c, output.of_y), is_row);
    var bias = 0.0;
    if p.e.bias.place != 0u && is_row == (p.e.bias.row != 0u) {
        bias = read_any(p.e.bias, at(p.e.bias, output.own, row, col));
    }
    return vec4f(
        whole.x * part(p.e.scale_a, is_row, row, col) * part(p.e.scale_b, is_row, row, col),
        whole.y * part(p.e.scale_c, is_row, row, col),
        whole.z * part(p.e.scale_d, is_row, row, col),
        bias,
    );
}

// As `blend`, on four elements.
fn blend_quad(row: u32, col: u32, sums: vec4f, old: vec4f) -> vec4f {
    let of_run = transpose(of_cols);
    var rest = of_row.w + of_run[3];
    if output.uses_c {
        var c = old;
        for (var j = 0u; j < 4u && p.e.c.place != 0u; j++) {
            c = vec4f(c.yzw, read_any(p.e.c, at(p.e.c, output.in_c, row, col + j)));
        }
        rest = fma(of_row.y * of_run[1], c, rest);
    }
    var y = select(rest, fma(of_row.x * of_run[0], sums, rest), output.uses_sum);
    if p.activation == RELU {
        y = vec4f({% for j in range(4) %}rectified(y[{{ j }}]), {% endfor %});
    } else if p.activation != 0u {
        y = vec4f({% for j in range(4) %}gated(y[{{ j }}]), {% endfor %});
    }
    output.largest = larger(output.largest, larger(larger(y.x, y.y), larger(y.z, y.w)));
    return y * (of_row.z * of_run[2]);
}
{% endif %}

// Four sums of one row, from a column that is a multiple of four.
fn store_quad(row: u32, col: u32, sums: Quad) {
    if row >= p.m || col >= p.n {
        return;
    }
    let i = at(p.e.d, output.in_d, row, col) / 4u;
    var y = vec4f();
    if uses_old_d() {
        let bits = d[i];
        y = vec4f({{ lib.unpack(quads, "bits", 4 * quads.size, 0, 4) }});
    }
    if p.extent == FUSED {
{% if tabulates %}
        y = blend_quad(row, col, sums, y);
{% else %}
        for (var j = 0u; j < 4u; j++) {
            y[j] = blend(row, col + j, sums[j], y[j]);
        }
{% endif %}
    } else {
        let product = select(vec4f(), output.of_sum * sums, output.uses_sum);
        y = select(product, fma(vec4f(output.of_c), y, product), output.uses_c) * output.of_y;
    }
    d[i] = {{ lib.words_type(quads.size) }}(
{% for j in range(4) %}
        (encode({{ quads.kind }}u, y[{{ j }}]) << {{ j * quads.size % 4 * 8 }}u){{ "," if (j + 1) * quads.size % 4 == 0 else " |" }}
{% endfor %}
    );
}
{% else %}
{% if is_single %}
{{ lib.store_bits("d") }}
{% endif %}

fn put_d(i: u32, y: Num) {
    {{ "store_bits_d(i, size_of(p.e.d.kind), encode(p.e.d.kind, y))" if is_single else "d[i] = to_words(y)" }};
}

fn store_one(row: u32, col: u32, sum: Num) {
    let i = at(p.e.d, output.in_d, row, col);
    var old = Num();
    if uses_old_d() {
{% if is_single %}
        let size = size_of(p.e.d.kind);
        old = decode(p.e.d.kind, atomicLoad(&d[i * size / 4u]) >> (i * size % 4u * 8u));
{% else %}
        old = from_words(d[i]);
{% endif %}
    }
    put_d(i, blend(row, col, sum, old));
}

// For an invocation with one element to store, which would notice the cost of reading every factor.
fn store_only(entry: u32, row: u32, col: u32, sum: Num) {
    if p.extent == PLAIN {
        let alpha = host_value(p.e.alpha);
        put_d(at(p.e.d, entry, row, col), select(multiply(alpha, sum), Num(), is_zero(alpha)));
        return;
    }
    begin_epilogue(entry);
    store_one(row, col, sum);
    end_epilogue();
}

fn store_quad(row: u32, col: u32, sums: Quad) {
    for (var j = 0u; j < 4u && row < p.m && col + j < p.n; j++) {
        store_one(row, col + j, lane(sums, j));
    }
}
{% endif %}
