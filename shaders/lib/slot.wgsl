// One slot of a triangular solve, for one column; src/backend/sparse.rs has the formula.
//
// WGSL orders nothing between workgroups, so a value cannot be followed by a ready flag. It is its
// own flag instead: its word of `work` holds NONE until the one invocation that owns it stores it.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

struct Params {
    x: Matrix,
    b: Matrix,
    alpha: Factor,
    in_place: u32,
    slots: u32,
    columns: u32,
    // Slots or steps to take; the waiting pass has its poll budget in `end`.
    first: u32,
    end: u32,
}

@group(0) @binding(1) var<storage, read_write> x: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> work: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read> needs: array<vec4u>;
@group(0) @binding(5) var<storage, read> rows: array<u32>;
@group(0) @binding(6) var<storage, read> weights: array<vec4f>;
@group(0) @binding(7) var<storage, read> diagonal: array<f32>;
{{ lib.sides(9 if waiting is defined else 8, 1) }}

const NONE = 0xffffffffu;
const TICKET = 0u;
const GAVE_UP = 1u;
const CONTROL_WORDS = 32u;

// Everything about a slot that does not depend on other slots, loaded before any waiting.
struct Task {
    own: u32,
    column: u32,
    row: u32,
    needs: vec4u,
    weights: vec4f,
    diagonal: f32,
    rhs: f32,
}

fn word_of(slot: u32, column: u32) -> u32 {
    return CONTROL_WORDS + slot * p.columns + column;
}

fn load_task(slot: u32, column: u32) -> Task {
    let row = rows[slot];
    var rhs = 0.0;
    if row != NONE {
        if p.in_place != 0u {
            rhs = x[at(p.x, 0u, row, column)];
        } else {
            rhs = b[at(p.b, 0u, row, column)];
        }
        rhs *= read_factor(p.alpha, 0u);
    }
    return Task(word_of(slot, column), column, row, needs[slot], weights[slot], diagonal[slot], rhs);
}

// What is known before any look at `work`: an absent need counts as a finished zero.
fn nothing_seen(task: Task) -> vec4u {
    return select(vec4u(NONE), vec4u(), task.needs == vec4u(NONE));
}

// Looks once at each need that has not been seen yet.
fn poll(task: Task, before: vec4u) -> vec4u {
    var seen = before;
{% for i in range(4) %}
    if before[{{ i }}] == NONE {
        seen[{{ i }}] = atomicLoad(&work[word_of(task.needs[{{ i }}], task.column)]);
    }
{% endfor %}
    return seen;
}

// The explicit fma and fixed order make every pass give the same bits.
fn finish(task: Task, seen: vec4u) {
    let values = bitcast<vec4f>(seen);
    var sum = task.rhs;
{% for i in range(4) %}
    sum = fma(task.weights[{{ i }}], values[{{ i }}], sum);
{% endfor %}
    let bits = min(bitcast<u32>(sum / task.diagonal), NONE - 1u);
    atomicStore(&work[task.own], bits);
    if task.row != NONE {
        x[at(p.x, 0u, task.row, task.column)] = bitcast<f32>(bits);
    }
}

// For a slot whose needs are known to be finished.
fn solve_slot(slot: u32, column: u32) {
    let task = load_task(slot, column);
    finish(task, poll(task, nothing_seen(task)));
}
