// One slot of a triangular solve, for one column; src/backend/trsm.rs has the formula.
//
// WGSL orders nothing between workgroups, so a value cannot be followed by a ready flag. It is its
// own flag instead: each of its parts has every bit set until the one invocation that owns it stores it.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

struct Params {
    grid: Grid,
    x: Matrix,
    b: Matrix,
    alpha: Factor,
    in_place: u32,
    rescue: u32,
    slots: u32,
    columns: u32,
    // The slots to take; the waiting pass has its poll budget in `end`.
    first: u32,
    end: u32,
}

// Binding 3 is `work`, which only the waiting pass needs as atomics.
@group(0) @binding(1) var<storage, read_write> x: array<Words>;
@group(0) @binding(2) var<storage, read> b: array<Words>;
@group(0) @binding(4) var<storage, read> needs: array<vec4u>;
@group(0) @binding(5) var<storage, read> rows: array<u32>;
@group(0) @binding(6) var<storage, read> weights: array<vec4u>;
@group(0) @binding(7) var<storage, read> diagonal: array<Words>;
{{ lib.sides(9 if waiting is defined else 8, 1) }}

// Places in `work`, counted in values.
const TICKET = 0u;
const GAVE_UP = 1u;
const CONTROL = {{ 128 // number.size }}u;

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

fn unbounded_value(slot: Slot, alpha: Num, rhs: Num, needed: Four) -> Num {
    var sum = product(unbound(alpha), unbound(rhs));
{% for i in range(4) %}
    sum = product_add(unbound(from_words(slot.weights[{{ i }}])), unbound(from_words(needed[{{ i }}])), sum);
{% endfor %}
    return bound(quotient(sum, unbound(from_words(slot.diagonal))));
}

// The explicit multiply-adds and fixed order make every pass give the same bits. An absent need is zero.
fn value_of(slot: Slot, alpha: Num, given: Words, needed: Four) -> Words {
    let rhs = conjugated(from_words(given), p.b.conj);
    let diagonal = from_words(slot.diagonal);
    var sum = multiply(alpha, rhs);
    var has_subnormal = is_subnormal(alpha) | is_subnormal(rhs);
    var is_empty = is_zero(rhs) & is_ordinary(diagonal);
{% for i in range(4) %}
    sum = multiply_add(from_words(slot.weights[{{ i }}]), from_words(needed[{{ i }}]), sum);
    has_subnormal |= is_subnormal(from_words(slot.weights[{{ i }}])) | is_subnormal(from_words(needed[{{ i }}]));
    is_empty &= is_zero(from_words(needed[{{ i }}]));
{% endfor %}
    var result = plain_quotient(sum, diagonal);
    if !is_empty & (has_subnormal | !divides_plainly(sum, diagonal, result)) {
        result = unbounded_value(slot, alpha, rhs, needed);
    }
    let value = to_words(result);
    return Words({% for part in parts %}value{{ part }} - u32(is_unset(value{{ part }})), {% endfor %});
}

fn store_x(row: u32, column: u32, value: Words) {
    if row != NONE {
        x[at(p.x, 0u, row, column)] = value;
    }
}
