// A solver's update of its vectors; src/op/family/update.rs has the formula. Every workgroup first works out the scalars
// in the same way, and the first leaves them in the other bank. Workgroups then take the elements in turns.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% include "lib/instruction.wgsl" %}

struct Pair {
    first: Num,
    second: Num,
}

var<workgroup> pairs: array<Pair, GROUP>;
var<workgroup> cells: array<Num, BANK>;

fn add(a: Pair, b: Pair) -> Pair {
    return Pair(a.first + b.first, a.second + b.second);
}

// The first invocation gets the result.
fn total_of(own: Pair, local: u32) -> Pair {
    var total = own;
    {{ lib.join_group("total", "pairs", "add") }}
    return total;
}

fn sum_of(first: u32, end: u32, local: u32) -> Num {
    var sum = Num();
    for (var i = first + local; i < end; i += 4u * GROUP) {
{% for j in range(4) %}
        let share{{ j }} = from_words(scalars[min(i + {{ j }}u * GROUP, end - 1u)]);
{% endfor %}
{% for j in range(4) %}
        sum += select(Num(), share{{ j }}, i + {{ j }}u * GROUP < end);
{% endfor %}
    }
    return sum;
}

fn run_prelude(local: u32) {
    let old = scalars[p.old_bank + local % BANK];
    let own = Pair(sum_of(p.first_0, p.end_0, local), sum_of(p.first_1, p.end_1, local));
    if local < BANK {
        cells[local] = from_words(old);
    }
    let sums = total_of(own, local);
    if local == 0u {
        cells[p.cell_0] = sums.first;
        cells[p.cell_1] = sums.second;
        for (var i = 0u; i < p.instructions; i++) {
            let word = p.program[i / 4u][i % 4u];
            let named = (vec4u(word >> 4u) >> (vec4u(0u, 1u, 2u, 3u) * CELL_BITS)) % vec4u(1u << CELL_BITS);
            let a = cells[named.y];
            if word % 16u != SKIP {
                cells[named.x] = evaluate(word % 16u, a, cells[named.z], cells[named.w]);
            } else if is_zero(a) {
                i += named.x;
            }
        }
    }
    workgroupBarrier();
}

// `old + 2^exponent factor step`. Unlike the other vectors, x may be anywhere in the range.
fn moved(old: Num, factor: Num, step: Num) -> Num {
    let plain = multiply_add(factor * power_of_two(clamp(p.exponent, -2 * TAME, 2 * TAME)), step, old);
    if (abs(p.exponent) < 2 * TAME) & is_tame(factor) & is_ordinary(plain) & !is_subnormal(step) {
        return plain;
    }
    if is_zero(step) {
        return old;
    }
    return bound(product_add(shifted(unbound(factor), p.exponent), unbound(step), unbound(old)));
}

// One element of each vector. One that is not needed is zero.
struct Elements {
    x: Num,
    y: Num,
    u: Num,
    v: Num,
    w: Num,
}

fn load_elements(i: u32, moves_x: bool) -> Elements {
    var loaded = Elements();
    loaded.y = from_words(y[at(p.y, 0u, i, 0u)]);
    if moves_x {
        loaded.x = from_words(x[at(p.x, 0u, i, 0u)]);
    }
{% for name in ["u", "v", "w"] %}
    if p.{{ name }}.place != 0u {
        loaded.{{ name }} = from_words({{ name }}[at(p.{{ name }}, 0u, i, 0u)]);
    }
{% endfor %}
    return loaded;
}

// Where no sum's order depends on it, an update starts from the end, which the last one has left in the cache.
fn element_at(turn: u32) -> u32 {
    return select(p.count - 1u - turn, turn, p.has_dots != 0u);
}

fn add_term(factor: Num, term: Num, sum: Num) -> Num {
    return select(multiply_add(factor, term, sum), sum, is_zero(factor));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups);
    if index >= p.groups {
        return;
    }
    run_prelude(local);
    if index == 0u && local < BANK && p.leaves_bank != 0u {
        scalars[p.new_bank + local] = to_words(cells[local]);
    }
{% for name in ["x", "y", "u", "v"] %}
    let of_{{ name }} = cells[p.of_{{ name }}];
{% endfor %}
    let changes_y = p.of_y != 1u || p.of_u != 0u || p.of_v != 0u;
    let stride = p.groups * GROUP;
    var sums = Pair();
    for (var first = index * GROUP + local; first < p.count; first += 2u * UPDATE_DEPTH * stride) {
{% for j in range(4) %}
        var old{{ j }} = Elements();
        if first + {{ j }}u * stride < p.count {
            old{{ j }} = load_elements(element_at(first + {{ j }}u * stride), !is_zero(of_x));
        }
{% endfor %}
{% for j in range(4) %}
        if first + {{ j }}u * stride < p.count {
            let i = element_at(first + {{ j }}u * stride);
            let old = old{{ j }};
            let along = select(old.y, old.v, p.v.place != 0u);
            if !is_zero(of_x) {
                x[at(p.x, 0u, i, 0u)] = to_words(moved(old.x, of_x, along));
            }
            let now = add_term(of_v, along, add_term(of_u, old.u, add_term(of_y, old.y, Num())));
            if changes_y {
                y[at(p.y, 0u, i, 0u)] = to_words(now);
            }
            sums = Pair(multiply_add(conjugated(now, 1u), now, sums.first), multiply_add(conjugated(old.w, 1u), now, sums.second));
        }
{% endfor %}
    }
    if p.has_dots != 0u {
        sums = total_of(sums, local);
        if local == 0u {
            scalars[p.squares + index] = to_words(from_real(real_part(sums.first)));
            scalars[p.dots + index] = to_words(sums.second);
        }
    }
}
