// D = epilogue(f(Z)); src/op/family/activate.rs has the functions. One invocation writes one element, or one aligned run of four.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/epilogue.wgsl" %}

// Beyond this, every gate and every slope is 0 or 1.
const FAR = {{ 12.5 if number.name == "f32" else 37.0 }};

// The sigmoid of x and of -x.
fn sigmoids(x: Real) -> vec2<Real> {
    let small = select(exponential(-min(abs(x), Real(EXP_LIMIT))), Real(0), abs(x) > Real(EXP_LIMIT));
    let both = vec2(Real(1), small) / (Real(1) + small);
    return select(both, both.yx, x < Real(0));
}

// The normal distribution below x, and its density there. The tail is the density's exponential times a fitted polynomial.
fn normal(x: Real) -> vec2<Real> {
    let u = min(abs(x), Real(FAR));
    let t = (Real(4) - u) / (Real(4) + u);
    var series = Real(0);
{% set terms = [
    "0.000113815705", "0.000216519753", "-0.00158052886", "-0.00353122624", "0.00753408162",
    "0.0604068552", "0.186521991", "0.38713672", "0.607896643", "0.755285138",
] if number.name == "f32" else [
    "7.2934049155358395e-10", "-2.5320700842798198e-9", "-1.9176202654888451e-9", "1.9648164841999321e-8",
    "-1.3301598871898361e-8", "-8.544101581566927e-8", "1.5500221720664896e-7", "2.7182242883728201e-7",
    "-1.0215860046791969e-6", "-6.2970023068258101e-7", "5.9201892294913782e-6", "7.1666537988922676e-7",
    "-3.5144690911602129e-5", "-1.9082577403532002e-6", "0.00023109493608240817", "0.00013334431222793907",
    "-0.0016308184576903223", "-0.003479692367371954", "0.0075401889667329307", "0.060396574890935349",
    "0.18652185795965708", "0.38713740074221457", "0.60789664197189211", "0.75528513041575149",
] %}
{% for term in terms %}
    series = fma(series, t, Real({{ term }}));
{% endfor %}
    let bell = select(exponential(Real(-0.5) * u * u), Real(0), abs(x) > Real(FAR));
    let tail = bell * series / (Real(4) + u);
    return vec2(select(Real(1) - tail, tail, x < Real(0)), bell * Real(0.3989422804014327));
}

// Every activation is x times a gate. This gives the gate, and the activation's slope.
fn gate_and_slope(x: Real) -> vec2<Real> {
    let bounded = clamp(x, Real(-2.0 * EXP_LIMIT), Real(2.0 * EXP_LIMIT));
    if p.kind == RELU {
        return vec2(select(Real(0), Real(1), (top_word(x) & SIGN) == 0u && !is_zero(x)));
    }
    if p.kind == GELU_ERF {
        let below = normal(x);
        return vec2(below.x, fma(bounded, below.y, below.x));
    }
    let linear = select(Real(1), Real(1.5957691216057308), p.kind == GELU);
    let cubic = select(Real(0), Real(0.044715 * 1.5957691216057308), p.kind == GELU) * bounded * bounded;
    let gate = sigmoids(bounded * (linear + cubic));
    return vec2(gate.x, fma(bounded * gate.x * gate.y, fma(Real(3), cubic, linear), gate.x));
}

// A shut gate stops an infinite x too.
fn through(x: Real, gate: Real) -> Real {
    return select(x * gate, Real(0), is_zero(gate));
}

fn element(entry: u32, row: u32, col: u32) -> Real {
    let z = read_wide(p.z, at(p.z, entry, row, col));
    var other = Real(0);
    if p.other.place != 0u {
        other = read_any(p.other, at(p.other, entry, row, col));
    }
    var y = z;
    if p.step == GPT_OSS {
        let capped = min(z, Real(7));
        let gate = sigmoids(Real(1.702) * max(capped, Real(-EXP_LIMIT))).x;
        y = through(capped, gate) * (clamp(other, Real(-7), Real(7)) + Real(1));
    } else if p.kind != 0u {
        let both = gate_and_slope(select(z, other, p.step == GRADIENT));
        y = select(through(z, both.x) * select(Real(1), other, p.step == GATED), z * both.y, p.step == GRADIENT);
    }
    if p.clamps != 0u {
        y = unless_nan(y, max(host_value(p.bounds[0]), min(y, host_value(p.bounds[1]))));
    }
    return unless_nan(z, unless_nan(other, y));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    {{ lib.place("(group_index(group, groups) * GROUP + local) * %du" | format(4 if quads else 1), by_rows) }}
    begin_epilogue(result);
{% if quads %}
    store_quad(row, col, Quad({% for j in range(4) %}element(output.own, row, col + {{ j }}u), {% endfor %}));
{% else %}
    store_one(row, col, element(output.own, row, col));
{% endif %}
    end_epilogue();
}
