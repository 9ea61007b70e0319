// y = 2^exponent (b - A x) / below, summed in twice the precision and with no bound on exponents. Without x, y is
// the largest magnitude in each row of A.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% set parts = 2 if number.is_complex else 1 %}

{{ lib.input("x", number, 1) }}

// `(high + low) * 2^exponent`, where `low` gathers what rounding took from `high`.
struct Twofold {
    high: Real,
    low: Real,
    exponent: i32,
}

// A row's largest magnitude is kept in the first `high`.
alias Total = array<Twofold, {{ parts }}>;
{% set is_single = true %}
{% include "lib/tiles.wgsl" %}

// A panel is narrower than this. A flag would not do, since a compiler knows its value inside a branch on it.
fn kept(x: Real) -> Real {
    return opaque(x, p.panel >> 16u);
}

fn twofold_sum(a: Twofold, b: Twofold) -> Twofold {
    let exponent = max(a.exponent, b.exponent);
    let of_a = aligner(a.exponent, exponent);
    let of_b = aligner(b.exponent, exponent);
    let left = kept(a.high * of_a);
    let right = kept(b.high * of_b);
    let high = kept(left + right);
    let taken = kept(high - left);
    let lost = kept(left - kept(high - taken)) + kept(right - taken);
    return Twofold(high, kept(lost) + kept(a.low * of_a + b.low * of_b), exponent);
}

// The first half of the digits. `fma` need not be fused, so a product's error comes from those of the halves.
fn leading(x: Real) -> Real {
    return real_from(real_words(x) & {{ "0xfffff000u" if number.real == "f32" else "vec2u(0xf8000000u, 0xffffffffu)" }});
}

fn twofold_product(a: UnboundedReal, b: UnboundedReal) -> Twofold {
    let high = kept(a.mantissa * b.mantissa);
    let first = vec2(leading(a.mantissa), leading(b.mantissa));
    let rest = vec2(kept(a.mantissa - first.x), kept(b.mantissa - first.y));
    let low = kept(kept(kept(first.x * first.y - high) + first.x * rest.y) + rest.x * first.y) + rest.x * rest.y;
    return Twofold(high, kept(low), a.exponent + b.exponent);
}

fn join(a: Total, b: Total) -> Total {
    if p.x.place == 0u {
        var largest = a;
        largest[0].high = larger(a[0].high, b[0].high);
        return largest;
    }
    return Total({% for i in range(parts) %}twofold_sum(a[{{ i }}], b[{{ i }}]), {% endfor %});
}

fn term_of(entry: u32) -> Total {
    let value = from_words(values[p.values.start + entry]);
    if p.x.place == 0u {
        var size = Total();
        size[0].high = magnitude(value);
        return size;
    }
    let a = unbound(value);
    let by = unbound(load_x(at(p.x, 0u, columns[entry], 0u)));
{% if number.is_complex %}
    let re = twofold_sum(twofold_product(a.re, by.re), twofold_product(real_opposite(a.im), by.im));
    return Total(re, twofold_sum(twofold_product(a.re, by.im), twofold_product(a.im, by.re)));
{% else %}
    return Total(twofold_product(a, by));
{% endif %}
}

// b comes last, so that terms which cancel each other cannot swallow it.
fn difference(b: UnboundedReal, total: Twofold) -> UnboundedReal {
    let sum = twofold_sum(Twofold(-total.high, Real(0), total.exponent), Twofold(-total.low, Real(0), total.exponent));
    let head = normalised(sum.high, sum.exponent);
    var tail = Real(0);
    if field_of(head.mantissa) == BIAS {
        tail = bound_real(real_shifted(unbound_real(sum.low), sum.exponent - head.exponent));
    }
    let rest = twofold_sum(Twofold(b.mantissa, Real(0), b.exponent), Twofold(head.mantissa, tail, head.exponent));
    return normalised(rest.high + rest.low, rest.exponent);
}

fn nothing() -> Total {
    return Total({% for i in range(parts) %}Twofold(Real(0), Real(0), NOTHING), {% endfor %});
}

fn fetch(first: u32, end: u32, local: u32) {}

fn stage(first: u32, end: u32, column: u32, local: u32) {}

fn end_staging(local: u32) {}

fn share(piece: Piece, staged_from: u32) -> Total {
    var total = nothing();
    for (var entry = piece.first + piece.member; entry < piece.end; entry += piece.team) {
        total = join(total, term_of(entry));
    }
    return total;
}

fn finish(row: u32, column: u32, total: Total) {
    var result = from_real(total[0].high);
    if p.x.place != 0u {
        let b = unbound(read_wide(p.b, at(p.b, 0u, row, 0u)));
        let rest = {{ "Unbounded(difference(b.re, total[0]), difference(b.im, total[1]))" if number.is_complex else "difference(b, total[0])" }};
        let below = unbound(read_wide(p.below, at(p.below, 0u, row, 0u)));
        result = bound(shifted(quotient(rest, below), p.exponent));
    }
    y[at(p.y, 0u, row, 0u)] = to_words(result);
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    fold(group_index(group, groups), local);
}
