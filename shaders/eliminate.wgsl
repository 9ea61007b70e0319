// Stages of ILU(0) in place; src/op/family/eliminate.rs describes one. A team writes one row, and reads rows
// that earlier stages finished. In a round, each member updates other entries of the row.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

var<workgroup> most_rounds: atomic<u32>;
var<workgroup> rounds: u32;

fn value(entry: u32) -> Num {
    return from_words(values[p.values.start + entry]);
}

fn put(entry: u32, x: Num) {
    values[p.values.start + entry] = to_words(x);
}

// The entry of a non-empty run that has this column, or NONE.
fn find(run: vec2u, column: u32) -> u32 {
    var low = run.x;
    for (var len = run.y - run.x; len > 1u; len -= len / 2u) {
        low += select(0u, len / 2u, columns[low + len / 2u] <= column);
    }
    return select(NONE, low, columns[low] == column);
}

// Takes `factor` times the run `other` from the run `own`, where their columns meet. It walks the
// shorter and searches the longer, so that one long row does not slow every row that touches it.
fn subtract(own: vec2u, factor: Num, other: vec2u, member: u32, team: u32) {
    let walks_own = own.y - own.x < other.y - other.x;
    let walked = select(other, own, walks_own);
    for (var entry = walked.x + member; entry < walked.y; entry += team) {
        let found = find(select(own, other, walks_own), columns[entry]);
        if found != NONE {
            let to = select(found, entry, walks_own);
            put(to, guarded_multiply_add(negated(factor), value(select(entry, found, walks_own)), value(to)));
        }
    }
}

// One that is not finite is left as it is, for pivots.wgsl to find.
fn judge_pivot(row: u32, diagonal: u32) {
    var pivot = value(diagonal);
    if !is_finite(pivot) {
        return;
    }
    if p.hermitian != 0u {
        pivot = from_real(real_part(pivot));
        put(diagonal, pivot);
    }
    if is_zero(pivot) {
        atomicMin(&verdict[ZERO], row);
    } else if p.hermitian != 0u && top_word(real_part(pivot)) >= SIGN {
        atomicMin(&verdict[NEGATIVE], row);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    if local == 0u {
        atomicStore(&most_rounds, 0u);
    }
    workgroupBarrier();
    for (var s = p.first; s < p.end; s++) {
        let stage = stages[s];
        let place = stage.rows[0] + group_index(group, groups) * (GROUP / stage.team) + local / stage.team;
        let member = local % stage.team;
        let has_row = place < stage.rows[1];
        let leads = has_row && member == 0u;
        let row = order[min(place, stage.rows[1] - 1u)];
        let diagonal = diagonals[row];
        if leads && stage.rounds[0] == 0u {
            let given = value(diagonal);
            put(diagonal, guarded_multiply_add(read_factor(p.shift, 0u), select(given, from_real(Real(1)), is_zero(given)), given));
        }
        // The level's longest row may be another workgroup's.
        if leads {
            atomicMax(&most_rounds, diagonal - offsets[row]);
        }
        storageBarrier();
        workgroupBarrier();
        if local == 0u {
            rounds = atomicExchange(&most_rounds, 0u);
        }
        let end = min(stage.rounds[1], workgroupUniformLoad(&rounds));
        for (var round = stage.rounds[0]; round < end; round++) {
            let entry = offsets[row] + round;
            var factor = Num();
            if has_row && entry < diagonal {
                let k = columns[entry];
                factor = divide(value(entry), value(diagonals[k]));
                subtract(vec2u(entry + 1u, offsets[row + 1u]), factor, vec2u(diagonals[k] + 1u, offsets[k + 1u]), member, stage.team);
            }
            storageBarrier();
            if leads && entry < diagonal {
                put(entry, factor);
            }
        }
        if leads && stage.is_last != 0u {
            judge_pivot(row, diagonal);
        }
        storageBarrier();
    }
}
