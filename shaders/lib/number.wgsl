// The compute type `Num`, its real part `Real`, and `Quad`, four of it. Tests are decided on bits,
// since a compiler may assume that no NaN exists.
{% import "lib/macros.wgsl" as lib %}
{% if number.name == "f32" %}
{% include "lib/narrow.wgsl" %}
{% endif %}

alias Real = {{ number.real }};
alias Words = {{ lib.words_type(number.size // 4) }};

{% if number.real == "f32" %}
fn real_words(x: Real) -> u32 {
    return bitcast<u32>(x);
}

fn real_from(word: u32) -> Real {
    return bitcast<f32>(word);
}

fn is_nan(x: Real) -> bool {
    return (bitcast<u32>(x) << 1u) > 0xff000000u;
}

fn is_real_zero(x: Real) -> bool {
    return (bitcast<u32>(x) << 1u) == 0u;
}

// The larger magnitude, where NaN is the largest.
fn larger(a: Real, b: Real) -> Real {
    return bitcast<f32>(max(bitcast<u32>(a) & 0x7fffffffu, bitcast<u32>(b) & 0x7fffffffu));
}
{% else %}
fn real_words(x: Real) -> vec2u {
    let bits = bitcast<u64>(x);
    return vec2u(u32(bits), u32(bits >> 32u));
}

fn real_from(words: vec2u) -> Real {
    return bitcast<f64>(u64(words.x) | (u64(words.y) << 32u));
}

fn is_nan(x: Real) -> bool {
    let words = real_words(x);
    return ((words.y << 1u) | min(words.x, 1u)) > 0xffe00000u;
}

fn is_real_zero(x: Real) -> bool {
    let words = real_words(x);
    return ((words.y << 1u) | words.x) == 0u;
}

fn larger(a: Real, b: Real) -> Real {
    let x = real_words(a) & vec2u(0xffffffffu, 0x7fffffffu);
    let y = real_words(b) & vec2u(0xffffffffu, 0x7fffffffu);
    return real_from(select(y, x, x.y > y.y || (x.y == y.y && x.x > y.x)));
}
{% endif %}

{% if number.is_complex %}
alias Num = vec2<Real>;

struct Quad {
    re: vec4<Real>,
    im: vec4<Real>,
}

fn from_words(words: Words) -> Num {
    return {{ "bitcast<vec2f>(words)" if number.real == "f32" else "Num(real_from(words.xy), real_from(words.zw))" }};
}

fn to_words(x: Num) -> Words {
    return {{ "bitcast<vec2u>(x)" if number.real == "f32" else "vec4u(real_words(x.x), real_words(x.y))" }};
}

fn is_zero(x: Num) -> bool {
    return is_real_zero(x.x) && is_real_zero(x.y);
}

fn conjugated(x: Num, conj: u32) -> Num {
    return Num(x.x, flipped(x.y, conj << 31u));
}

fn multiply(a: Num, b: Num) -> Num {
    return fma(Num(-a.y, a.y), b.yx, a.x * b);
}

fn multiply_add(a: Num, b: Num, c: Num) -> Num {
    return fma(Num(-a.y, a.y), b.yx, fma(a.xx, b, c));
}

fn quad(a: Num, b: Num, c: Num, d: Num) -> Quad {
    return Quad(vec4(a.x, b.x, c.x, d.x), vec4(a.y, b.y, c.y, d.y));
}

fn lane(q: Quad, i: u32) -> Num {
    return Num(q.re[i], q.im[i]);
}

fn quad_or_zero(q: Quad, keep: bool) -> Quad {
    return Quad(select(vec4<Real>(), q.re, keep), select(vec4<Real>(), q.im, keep));
}

fn quad_multiply_add(a: Num, b: Quad, c: Quad) -> Quad {
    return Quad(fma(-a.yyyy, b.im, fma(a.xxxx, b.re, c.re)), fma(a.yyyy, b.re, fma(a.xxxx, b.im, c.im)));
}
{% else %}
alias Num = Real;
// Beside `Quad()`, a plain zero is written `vec4f(0.0)`: naga's HLSL would define `vec4f()` under the same name.
alias Quad = vec4<Real>;

fn from_words(words: Words) -> Num {
    return real_from(words);
}

fn to_words(x: Num) -> Words {
    return real_words(x);
}

fn is_zero(x: Num) -> bool {
    return is_real_zero(x);
}

fn conjugated(x: Num, conj: u32) -> Num {
    return x;
}

fn multiply(a: Num, b: Num) -> Num {
    return a * b;
}

fn multiply_add(a: Num, b: Num, c: Num) -> Num {
    return fma(a, b, c);
}

fn quad(a: Num, b: Num, c: Num, d: Num) -> Quad {
    return Quad(a, b, c, d);
}

fn lane(q: Quad, i: u32) -> Num {
    return q[i];
}

fn quad_or_zero(q: Quad, keep: bool) -> Quad {
    return select(Quad(), q, keep);
}
{% endif %}

{% include "lib/unbounded.wgsl" %}
{% if sides %}
{% include "lib/sides.wgsl" %}
{% endif %}
