// The pattern of a sparse product; src/op/family/unite.rs describes it. A team takes one row.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

var<workgroup> tables: array<atomic<u32>, GROUP * SLOTS_EACH>;

// The slots of a table that hold less than `column`. Whatever other members do meanwhile, the last of those still does.
fn count_below(table: u32, slots: u32, column: u32) -> u32 {
    {{ lib.partition("below", "slots", "atomicLoad(&tables[table + i]) < column") }}
    return below;
}

fn insert(table: u32, slots: u32, column: u32) {
    var carried = column;
    for (var slot = count_below(table, slots, column); slot < slots; slot++) {
        if atomicLoad(&tables[table + slot]) == carried {
            return;
        }
        let old = atomicMin(&tables[table + slot], carried);
        if old == carried || old == NONE {
            return;
        }
        carried = max(old, carried);
    }
}

fn gather(row: u32, member: u32, table: u32, slots: u32) {
    let last = table + slots - 1u;
    var spent = 0u;
    for (var entry = a_offsets[row] + member; entry < a_offsets[row + 1u]; entry += p.team) {
        let k = a_columns[entry];
        var first = 0u;
        var end = 0u;
        if k != NONE {
            first = b_offsets[k];
            end = b_offsets[k + 1u];
        }
        spent += 1u + end - first;
        if spent > p.fuel || atomicLoad(&tables[last]) != NONE {
            atomicMin(&tables[last], 0u);
            return;
        }
        for (var other = first; other < end; other++) {
            insert(table, slots, b_columns[other]);
        }
    }
}

fn raise(tally: u32, word: u32) {
    if atomicLoad(&misfits[tally]) < word {
        atomicMax(&misfits[tally], word);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let member = local & (p.team - 1u);
    let item = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let table = (local - member) * SLOTS_EACH;
    let slots = p.team * SLOTS_EACH;
    for (var slot = local; slot < GROUP * SLOTS_EACH; slot += GROUP) {
        atomicStore(&tables[slot], NONE);
    }
    workgroupBarrier();
    var row = min(item, p.count - 1u);
    if p.has_listed != 0u {
        row = listed[FIRST_ROW + row];
    }
    let given = a_offsets[row + 1u] - a_offsets[row];
    let is_due = item < p.count && given <= p.longest;
    if is_due {
        gather(row, member, table, slots);
    }
    workgroupBarrier();
    if !is_due {
        return;
    }
    if atomicLoad(&tables[table + slots - 1u]) != NONE {
        if member == 0u && p.fills == 0u {
            atomicStore(&misfits[FIRST_ROW + atomicAdd(&misfits[COUNT], 1u)], row);
        }
    } else if p.fills != 0u {
        for (var slot = member; slot < offsets[row + 1u] - offsets[row]; slot += p.team) {
            columns[offsets[row] + slot] = atomicLoad(&tables[table + slot]);
        }
    } else if member == 0u {
        let made = count_below(table, slots, NONE);
        offsets[row] = made;
        raise(LONGEST_GIVEN, given);
        raise(LONGEST_MADE, made);
    }
}
