// One slot of a triangular solve, for one column; src/op/family/solve.rs has the formula.
//
// WGSL orders nothing between workgroups, so a value cannot be followed by a ready flag. It is its
// own flag instead: each of its parts has every bit set until the one invocation that owns it stores it.
{% include "lib/field.wgsl" %}

// Places in `work`, counted in values.
const TICKET = 0u;
const GAVE_UP = 1u;
const CONTROL = CONTROL_BYTES / {{ number.size }}u;

alias Four = array<Words, 4>;

struct Slot {
    row: u32,
    needs: vec4u,
    weights: Four,
    diagonal: Words,
}

fn place_of(slot: u32, column: u32) -> u32 {
    return CONTROL + slot * p.columns + column;
}

fn load_slot(slot: u32) -> Slot {
{% set words = number.size // 4 %}
{% for i in range(words) %}
    let w{{ i }} = weights[{{ words }}u * slot + {{ i }}u];
{% endfor %}
    let four = Four({% for i in range(0, 4 * words, words) %}w{{ i // 4 }}.{{ "xyzw"[i % 4:i % 4 + words] }}, {% endfor %});
    return Slot(rows[slot], needs[slot], four, diagonal[slot]);
}

fn load_rhs(row: u32, column: u32, alpha: Num) -> Words {
    if row == NONE || is_zero(alpha) {
        return Words();
    }
    if p.in_place != 0u {
        return x[at(p.x, 0u, row, column)];
    }
    return b[at(p.b, 0u, row, column)];
}

{# The words of each part, as a swizzle. #}
{% set parts = {"f32": [""], "c32": [".x", ".y"], "f64": [""], "c64": [".xy", ".zw"]}[number.name] %}
fn is_unset(part: {{ "u32" if number.real == "f32" else "vec2u" }}) -> bool {
    return {{ "part" if number.real == "f32" else "(part.x & part.y)" }} == NONE;
}

fn is_computed(value: Words) -> bool {
    return {% for part in parts %}!is_unset(value{{ part }}){{ " && " if not loop.last }}{% endfor %};
}

// What a slot's value starts from, found while its needs are still to come.
struct Start {
    rhs: Num,
    sum: Num,
    // Of a real diagonal. A division would be the longest step between one value and the next.
    reciprocal: Real,
    // Plain arithmetic is right if the exponent's field of the whole sum is in this range. Nothing that matters was
    // flushed then, and the quotient is ordinary.
    least_field: i32,
    fields: u32,
}

fn start_of(slot: Slot, alpha: Num, given: Words) -> Start {
    let rhs = conjugated(from_words(given), p.b.conj);
    let diagonal = from_words(slot.diagonal);
    var can_be_plain = is_ordinary(diagonal) & !is_subnormal(alpha) & !is_subnormal(rhs);
    var heaviest = Real(1);
{% for i in range(4) %}
    can_be_plain &= !is_subnormal(from_words(slot.weights[{{ i }}]));
    heaviest = larger(heaviest, magnitude(from_words(slot.weights[{{ i }}])));
{% endfor %}
    let of_diagonal = field_of(magnitude(diagonal)) - BIAS;
    let least = LEAST_ORDINARY_FIELD + max(field_of(heaviest) - BIAS, of_diagonal);
    let end = 2 * BIAS - 4 + min(of_diagonal, 0);
    return Start(rhs, multiply(alpha, rhs), Real(1) / real_part(diagonal), least, u32(select(0, max(end - least, 0), can_be_plain)));
}

// The remainder mends the reciprocal's rounding, so an exact quotient comes out exact.
fn quick_quotient(sum: Real, diagonal: Real, reciprocal: Real) -> Real {
    let near = sum * reciprocal;
    return fma(fma(-near, diagonal, sum), reciprocal, near);
}

// `zero` is 0, which only the sum shows. That keeps a compiler from doing part of this ahead of every wait.
fn unbounded_value(slot: Slot, alpha: Num, rhs: Num, needed: Four, zero: u32) -> Num {
    var sum = product(unbound(from_words(to_words(alpha) ^ Words(zero))), unbound(from_words(to_words(rhs) ^ Words(zero))));
{% for i in range(4) %}
    sum = product_add(unbound(from_words(slot.weights[{{ i }}] ^ Words(zero))), unbound(from_words(needed[{{ i }}])), sum);
{% endfor %}
    let diagonal = unbound(from_words(slot.diagonal ^ Words(zero)));
{% if not number.is_complex %}
    // Rounded as in an attempt, so that a power of two changes no other bit.
    if field_of(sum.mantissa) == BIAS && field_of(diagonal.mantissa) == BIAS {
        let mantissa = quick_quotient(sum.mantissa, diagonal.mantissa, Real(1) / diagonal.mantissa);
        return bound(normalised(mantissa, sum.exponent - diagonal.exponent));
    }
{% endif %}
    return bound(quotient(sum, diagonal));
}

fn as_computed(result: Num) -> Words {
    let value = to_words(result);
    return Words({% for part in parts %}value{{ part }} - u32(is_unset(value{{ part }})), {% endfor %});
}

// A slot's value by plain arithmetic, and whether that is sure to be right.
struct Attempt {
    sum: Num,
    value: Words,
    is_sure: bool,
}

// The explicit multiply-adds and fixed order make every pass give the same bits. An absent need is zero.
fn attempt_at(slot: Slot, start: Start, needed: Four) -> Attempt {
    var sum = start.sum;
{% for i in range(4) %}
    sum = multiply_add(from_words(slot.weights[{{ i }}]), from_words(needed[{{ i }}]), sum);
{% endfor %}
    let is_sure = u32(field_of(magnitude(sum)) - start.least_field) < start.fields;
    let diagonal = from_words(slot.diagonal);
{% if number.is_complex %}
    let result = plain_quotient(sum, diagonal);
{% else %}
    let result = quick_quotient(sum, diagonal, start.reciprocal);
{% endif %}
    return Attempt(sum, as_computed(result), is_sure);
}

// The value, after an attempt that was not sure.
fn settled(slot: Slot, alpha: Num, start: Start, attempt: Attempt, needed: Four) -> Words {
    // With nothing but zeros in it, the sum was right.
    if (start.fields != 0u) & is_zero(start.rhs){% for i in range(4) %} & is_zero(from_words(needed[{{ i }}])){% endfor %} {
        return attempt.value;
    }
    let zero = top_word(real_part(attempt.sum)) & (p.in_place >> 1u);
    return as_computed(unbounded_value(slot, alpha, start.rhs, needed, zero));
}

fn value_of(slot: Slot, alpha: Num, start: Start, needed: Four) -> Words {
    let attempt = attempt_at(slot, start, needed);
    if attempt.is_sure {
        return attempt.value;
    }
    return settled(slot, alpha, start, attempt, needed);
}

fn store_x(row: u32, column: u32, value: Words) {
    if row != NONE {
        x[at(p.x, 0u, row, column)] = value;
    }
}
