// Solves every slot in one launch, in chunks that follow the levels. One invocation writes one slot of one column at a time.
{% include "lib/polling.wgsl" %}

// A slot about two levels before this one, which neighbours share, or NONE.
fn gate_of(own: u32, slot: Slot) -> u32 {
    let back = own - slot.needs[0];
    return select((own - 2u * back) / GROUP * GROUP, NONE, (slot.needs[0] == NONE) | (back > own / 2u));
}

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) local: u32) {
    let items = p.slots * p.columns;
    let alpha = read_factor(p.alpha, 0u);
    var polls = 0u;
    for (var is_first = true;; is_first = false) {
        let chunk = announce(draw(local), local, is_first);
        if chunk >= div_ceil(items, GROUP) {
            break;
        }
        let item = chunk * GROUP + local;
        let column = item % p.columns;
        let slot = load_slot(min(item, items - 1u) / p.columns);
        var needed = awaited(slot);
        var value = Words(NONE);
        if item >= items {
            needed = Four();
            value = Words();
        }
        // These two share one trip to memory.
        let rhs = load_rhs(select(NONE, slot.row, item < items), column, alpha);
        needed = look_again(slot, column, needed);
        let start = start_of(slot, alpha, rhs);
        // Polls of their own needs by all who are far from due would crowd out those that matter.
        if p.columns == 1u {
            let gate = gate_of(item, slot);
            var is_open = (item >= items) | (gate >= chunk * GROUP) | has_all(needed);
            while !subgroupAll(is_open) && polls <= p.end {
                polls++;
                if !is_open {
                    is_open = is_computed(look(place_of(gate, 0u)));
                }
            }
        }
        loop {
            if !is_computed(value) & has_all(needed) {
                // Others wait for this value, so a sure one goes out before any branch is joined again.
                let attempt = attempt_at(slot, start, needed);
                value = attempt.value;
                if attempt.is_sure {
                    publish(CONTROL + item, value);
                } else {
                    value = settled(slot, alpha, start, attempt, needed);
                    publish(CONTROL + item, value);
                }
            }
            polls++;
            if subgroupAll(is_computed(value)) | (polls > p.end) {
                break;
            }
            needed = look_again(slot, column, needed);
        }
        if item < items && is_computed(value) {
            store_x(slot.row, column, value);
        }
        if polls > p.end {
            give_up();
        }
        workgroupBarrier();
    }
}
