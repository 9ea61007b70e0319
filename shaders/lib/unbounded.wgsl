// Numbers whose exponent is kept apart, so that no step on the way to a result overflows or underflows.
// They round as plain ones do. They are made and put together again on bits, since a driver may flush subnormals.
//
// A kernel first computes plainly, and comes here only if a value was not ordinary. The most used functions have no
// branch: they are inlined many times, and SwiftShader's compiler takes minutes over a few hundred early returns.
{% set single = number.real == "f32" %}

const BIAS = {{ 127 if single else 1023 }};
const NOT_FINITE_FIELD = 2 * BIAS + 1;
// Where the exponent's field starts in the word that holds it.
const FIELD_SHIFT = {{ 23 if single else 20 }}u;
const SIGN = 0x80000000u;

// The product of three tame factors is a normal number.
const TAME = BIAS / 3;
// Whatever was flushed beside an ordinary value is far below its rounding, and a tame factor leaves it normal.
const LEAST_ORDINARY_FIELD = TAME + 5;

fn top_word(x: Real) -> u32 {
    return real_words(x){{ ".y" if not single }};
}

fn with_top(x: Real, word: u32) -> Real {
    return real_from({{ "word" if single else "vec2u(real_words(x).x, word)" }});
}

fn field_of(x: Real) -> i32 {
    return i32((top_word(x) << 1u) >> (FIELD_SHIFT + 1u));
}

fn with_field(x: Real, field: i32) -> Real {
    return with_top(x, (top_word(x) & ~(u32(NOT_FINITE_FIELD) << FIELD_SHIFT)) | (u32(field) << FIELD_SHIFT));
}

// For the exponent of a normal number.
fn power_of_two(exponent: i32) -> Real {
    return with_field(Real(0), exponent + BIAS);
}

fn flipped(x: Real, sign: u32) -> Real {
    return with_top(x, top_word(x) ^ sign);
}

// x, in a form that a compiler cannot see through to cancel a compensation. `zero` must be 0 at run time only.
fn opaque(x: Real, zero: u32) -> Real {
    return flipped(x, zero);
}

// A subnormal x times 2^(BIAS - 1).
fn lifted(x: Real) -> Real {
    return with_field(x, BIAS) - flipped(Real(1), top_word(x) & SIGN);
}

// With the branch, SwiftShader stalls on a complex solve. Without it, a step of CG takes 13% longer on an H200.
fn is_real_subnormal(x: Real) -> bool {
    return (field_of(x) == 0) {{ "&" if in_browser else "&&" }} !is_real_zero(x);
}

fn is_real_finite(x: Real) -> bool {
    return field_of(x) != NOT_FINITE_FIELD;
}

// `mantissa * 2^exponent`. The mantissa is from 1 to 2 in magnitude, unless it is zero or not finite.
struct UnboundedReal {
    mantissa: Real,
    exponent: i32,
}

// The exponent of zero, which loses against any other.
const NOTHING = -0x100000;

// For an x that is not subnormal.
fn normalised(x: Real, exponent: i32) -> UnboundedReal {
    let field = field_of(x);
    let is_special = (field == 0) | (field == NOT_FINITE_FIELD);
    let own = select(exponent + field - BIAS, select(0, NOTHING, field == 0), is_special);
    return UnboundedReal(with_field(x, select(BIAS, field, is_special)), own);
}

fn unbound_real(x: Real) -> UnboundedReal {
    let is_small = is_real_subnormal(x);
    return normalised(select(x, lifted(x), is_small), select(0, 1 - BIAS, is_small));
}

fn bound_real(x: UnboundedReal) -> Real {
    let field = x.exponent + BIAS;
    let sign = top_word(x.mantissa) & SIGN;
    // Added to 1, it is rounded as a subnormal is.
    let rounded = Real(1) + abs(x.mantissa) * power_of_two(clamp(field - 1, -60, 0));
    let subnormal = with_top(rounded, sign | (top_word(rounded) - (u32(BIAS) << FIELD_SHIFT)));
    let infinite = with_top(Real(0), sign | (u32(NOT_FINITE_FIELD) << FIELD_SHIFT));
    var words = select(real_words(subnormal), real_words(with_field(x.mantissa, field)), field > 0);
    words = select(words, real_words(infinite), field >= NOT_FINITE_FIELD);
    return real_from(select(words, real_words(x.mantissa), field_of(x.mantissa) != BIAS));
}

// What brings a term down to the exponent of a larger one. A term that would vanish is left too small to matter.
fn aligner(exponent: i32, larger_exponent: i32) -> Real {
    return power_of_two(max(exponent - larger_exponent, 27 - BIAS));
}

fn real_product(a: UnboundedReal, b: UnboundedReal) -> UnboundedReal {
    return normalised(a.mantissa * b.mantissa, a.exponent + b.exponent);
}

fn real_product_add(a: UnboundedReal, b: UnboundedReal, c: UnboundedReal) -> UnboundedReal {
    let exponent = max(a.exponent + b.exponent, c.exponent);
    let left = a.mantissa * aligner(a.exponent + b.exponent, exponent);
    return normalised(fma(left, b.mantissa, c.mantissa * aligner(c.exponent, exponent)), exponent);
}

fn real_quotient(a: UnboundedReal, b: UnboundedReal) -> UnboundedReal {
    return normalised(a.mantissa / b.mantissa, a.exponent - b.exponent);
}

fn real_shifted(x: UnboundedReal, by: i32) -> UnboundedReal {
    return UnboundedReal(x.mantissa, x.exponent + by);
}

fn real_opposite(x: UnboundedReal) -> UnboundedReal {
    return UnboundedReal(-x.mantissa, x.exponent);
}

{% if number.is_complex %}
struct Unbounded {
    re: UnboundedReal,
    im: UnboundedReal,
}

fn magnitude(x: Num) -> Real {
    return larger(x.x, x.y);
}

fn is_subnormal(x: Num) -> bool {
    return is_real_subnormal(x.x) || is_real_subnormal(x.y);
}

fn negated(x: Num) -> Num {
    return Num(flipped(x.x, SIGN), flipped(x.y, SIGN));
}

fn unbound(x: Num) -> Unbounded {
    return Unbounded(unbound_real(x.x), unbound_real(x.y));
}

fn bound(x: Unbounded) -> Num {
    return Num(bound_real(x.re), bound_real(x.im));
}

fn shifted(x: Unbounded, by: i32) -> Unbounded {
    return Unbounded(real_shifted(x.re, by), real_shifted(x.im, by));
}

// A real `a` scales each part alone, so that an infinite part does not spoil the other.
fn product_add(a: Unbounded, b: Unbounded, c: Unbounded) -> Unbounded {
    let first = Unbounded(real_product_add(a.re, b.re, c.re), real_product_add(a.re, b.im, c.im));
    if is_real_zero(a.im.mantissa) {
        return first;
    }
    return Unbounded(real_product_add(real_opposite(a.im), b.im, first.re), real_product_add(a.im, b.re, first.im));
}

fn product(a: Unbounded, b: Unbounded) -> Unbounded {
    return product_add(a, b, unbound(negated(Num())));
}

// The steps of `plain_quotient`.
fn quotient(a: Unbounded, b: Unbounded) -> Unbounded {
    var top = a;
    var bottom = b;
    if b.im.exponent > b.re.exponent || (b.im.exponent == b.re.exponent && abs(b.im.mantissa) > abs(b.re.mantissa)) {
        top = Unbounded(a.im, real_opposite(a.re));
        bottom = Unbounded(b.im, real_opposite(b.re));
    }
    if !is_real_zero(bottom.im.mantissa) {
        let ratio = real_quotient(bottom.im, bottom.re);
        top = Unbounded(real_product_add(top.im, ratio, top.re), real_product_add(real_opposite(top.re), ratio, top.im));
        bottom.re = real_product_add(bottom.im, ratio, bottom.re);
    }
    return Unbounded(real_quotient(top.re, bottom.re), real_quotient(top.im, bottom.re));
}
{% else %}
alias Unbounded = UnboundedReal;

fn magnitude(x: Num) -> Real {
    return larger(x, x);
}

fn is_subnormal(x: Num) -> bool {
    return is_real_subnormal(x);
}

fn negated(x: Num) -> Num {
    return flipped(x, SIGN);
}

fn unbound(x: Num) -> Unbounded {
    return unbound_real(x);
}

fn bound(x: Unbounded) -> Num {
    return bound_real(x);
}

fn shifted(x: Unbounded, by: i32) -> Unbounded {
    return real_shifted(x, by);
}

fn product_add(a: Unbounded, b: Unbounded, c: Unbounded) -> Unbounded {
    return real_product_add(a, b, c);
}

fn product(a: Unbounded, b: Unbounded) -> Unbounded {
    return real_product(a, b);
}

fn quotient(a: Unbounded, b: Unbounded) -> Unbounded {
    return real_quotient(a, b);
}
{% endif %}

fn is_tame(x: Num) -> bool {
    return u32(field_of(magnitude(x)) - (BIAS - TAME)) < u32(2 * TAME){{ " && !is_subnormal(x)" if number.is_complex }};
}

// The top binades are left out, since a driver need not divide by them, and a complex quotient adds two parts.
fn is_ordinary(x: Num) -> bool {
    return u32(field_of(magnitude(x)) - LEAST_ORDINARY_FIELD) < u32(2 * BIAS - 2 - LEAST_ORDINARY_FIELD);
}
