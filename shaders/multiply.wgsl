// z = x * y, element by element. One invocation writes four neighbours of a row.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/quads.wgsl" as quads %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

{{ quads.input("x", x) }}
{{ quads.input("y", y) }}
{{ quads.output("z", z) }}

alias Bits = u{{ 8 * number.size }};
const WIDTH = {{ 8 * number.size }}u;
const FRACTION = {{ 23 if number.size == 4 else 52 }}u;

fn significand(x: Real) -> Bits {
    let one = Bits(1) << FRACTION;
    return (bitcast<Bits>(x) & (one - Bits(1))) | one;
}

// `bound` rounds a subnormal a second time. That errs only if the first rounding made a tie, so the tie is undone.
fn rounded_once(a: Unbounded, b: Unbounded) -> Real {
    let rounded = product(a, b);
    let kept = significand(rounded.mantissa);
    let dropped = u32(1 - BIAS - rounded.exponent);
    let is_tie = (dropped - 1u <= FRACTION) & ((kept << (WIDTH - dropped)) == (Bits(1) << (WIDTH - 1u)));
    // The products wrap around, and their small difference is exact.
    let carry = u32(rounded.exponent - a.exponent - b.exponent);
    let lost = significand(a.mantissa) * significand(b.mantissa) - (kept << (FRACTION + carry));
    let nudge = select(Bits(0), Bits(1) - Bits(2) * (lost >> (WIDTH - 1u)), is_tie & (lost != Bits(0)));
    return bound(normalised(bitcast<Real>(bitcast<Bits>(rounded.mantissa) + nudge), rounded.exponent));
}

// A driver may flush subnormals, so a product that is not ordinary is made again.
fn times(a: Real, b: Real) -> Real {
    let plain = a * b;
    if is_ordinary(plain) | is_zero(a) | is_zero(b) {
        return plain;
    }
    return rounded_once(unbound(a), unbound(b));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    if index >= p.quads {
        return;
    }
    let across = div_ceil(p.n, 4u);
    let entry = index / across / p.m;
    let row = index / across % p.m;
    let col = index % across * 4u;
    let a = load_quad_x(entry, row, col);
    let b = load_quad_y(entry, row, col);
    store_quad_z(entry, row, col, quad({% for i in range(4) %}times(a[{{ i }}], b[{{ i }}]), {% endfor %}));
}
