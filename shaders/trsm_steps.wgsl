// Solves a run of slots in chunks of one for each invocation, with a barrier after each level, so nothing
// waits on another workgroup. One workgroup writes one column. A rescue does only what was left undone.
//
// The last two chunks' values stay in shared memory. All else is loaded a chunk or two before it is due,
// so a level costs no trip to device memory.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/slot.wgsl" %}

const RECENT = 2u * GROUP;
var<workgroup> recent: array<Words, RECENT>;
var<workgroup> gave_up: u32;

struct Task {
    // The needs that are in `needed` already are NONE.
    slot: Slot,
    needed: Four,
    rhs: Words,
    // What the waiting pass left, in a rescue.
    value: Words,
    level: u32,
}

fn load_clamped(own: u32) -> Slot {
    return load_slot(min(own, p.end - 1u));
}

// The first and last level of the chunk from `start`. They are apart from its task, since a compiler must see that they
// are the same in all invocations, or it refuses the barrier in their loop.
fn levels_from(start: u32) -> vec2u {
    let last = p.slots + p.end - 1u;
    return vec2u(rows[min(p.slots + start, last)], rows[min(p.slots + start + GROUP - 1u, last)]);
}

// For the chunk from `start`. The slots before `stored` are in `work`.
fn begin(slot: Slot, start: u32, local: u32, column: u32, stored: u32, alpha: Num) -> Task {
    var task = Task(slot, Four(), Words(), Words(NONE), NONE);
    if start + local < p.end {
        task.level = rows[p.slots + start + local];
        task.rhs = load_rhs(slot.row, column, alpha);
        if p.rescue != 0u {
            task.value = work[place_of(start + local, column)];
        }
{% for i in range(4) %}
        if slot.needs[{{ i }}] < stored {
            task.needed[{{ i }}] = work[place_of(slot.needs[{{ i }}], column)];
            task.slot.needs[{{ i }}] = NONE;
        }
{% endfor %}
    }
    return task;
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let column = p.grid.first + group.y * groups.x + group.x;
    if column >= p.columns {
        return;
    }
    if p.rescue != 0u {
        if local == 0u {
            gave_up = u32(any(work[GAVE_UP] != Words(NONE)));
        }
        if workgroupUniformLoad(&gave_up) == 0u {
            return;
        }
    }
    let alpha = read_factor(p.alpha, 0u);
    var later = load_clamped(p.first + GROUP + local);
    var next_levels = levels_from(p.first);
    var next = begin(load_clamped(p.first + local), p.first, local, column, p.first, alpha);
    for (var start = p.first; start < p.end; start += GROUP) {
        var task = next;
        let levels = next_levels;
        next_levels = levels_from(start + GROUP);
        next = begin(later, start + GROUP, local, column, start, alpha);
        later = load_clamped(start + 2u * GROUP + local);
        let begun = start_of(task.slot, alpha, task.rhs);
        let is_due = !is_computed(task.value);
        for (var level = levels.x; level <= levels.y; level++) {
            if level == task.level {
{% for i in range(4) %}
                if task.slot.needs[{{ i }}] != NONE {
                    task.needed[{{ i }}] = recent[task.slot.needs[{{ i }}] % RECENT];
                }
{% endfor %}
                if is_due {
                    task.value = value_of(task.slot, alpha, begun, task.needed);
                }
                recent[(start + local) % RECENT] = task.value;
            }
            workgroupBarrier();
        }
        if start + local < p.end {
            work[place_of(start + local, column)] = task.value;
            store_x(task.slot.row, column, task.value);
        }
        storageBarrier();
    }
}
