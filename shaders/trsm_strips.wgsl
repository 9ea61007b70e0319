// Solves every slot in one launch, strip by strip; src/op/family/route.rs has their order. A workgroup takes its strip
// in chunks, and one invocation writes one slot of each.
//
// A need that was computed a moment ago is polled for in shared memory, which holds the last chunk's values and this
// one's, and is cleared for the next. All else is loaded some chunks before it is due.
{% include "lib/polling.wgsl" %}
{% import "lib/polled.wgsl" as polled %}

const RECENT = 3u * GROUP;
var<workgroup> recent: array<atomic<Part>, PARTS * RECENT>;

{{ polled.accessors("look_near", "publish_near", "recent", number) }}

// For a place below twice the length.
fn wrapped(place: u32) -> u32 {
    return min(place, place - RECENT);
}

struct Stop {
    own: u32,
    distances: u32,
}

fn stop_at(position: u32) -> Stop {
    let place = 2u * (p.slots + min(position, p.slots - 1u));
    return Stop(rows[place], rows[place + 1u]);
}

fn distance_of(stop: Stop, i: u32) -> u32 {
    return (stop.distances >> (8u * i)) % 256u;
}

// The needs that are further away, which are zero for the others.
fn far_needs(stop: Stop, slot: Slot) -> Four {
    let needed = awaited(slot);
    return Four({% for i in range(4) %}select(needed[{{ i }}], Words(), distance_of(stop, {{ i }}u) != 0u), {% endfor %});
}

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) local: u32) {
    let alpha = read_factor(p.alpha, 0u);
    // Zero. NVIDIA's compiler spends several votes a trip on a loop whose count it knows to be the same in all lanes.
    var polls = local & (p.in_place >> 1u);
    for (var is_first = true;; is_first = false) {
        publish_near(local, Words(NONE));
        let ticket = announce(draw(local), local, is_first);
        if ticket >= div_ceil(p.slots, p.strip) * p.columns {
            break;
        }
        let column = ticket % p.columns;
        let first = ticket / p.columns * p.strip;
        let end = min(first + p.strip, p.slots);
        var stop = stop_at(first + local);
        var next_stop = stop_at(first + GROUP + local);
        var later_stop = stop_at(first + 2u * GROUP + local);
        var slot = load_slot(stop.own);
        var next_slot = load_slot(next_stop.own);
        var rhs = load_rhs(slot.row, column, alpha);
        var needed = far_needs(stop, slot);
        var here = local;
        for (var start = first; start < end; start += GROUP) {
            var value = Words(NONE);
            var next_needed = far_needs(next_stop, next_slot);
            if start + local >= end {
                needed = Four();
                value = Words();
                stop.distances = 0u;
            }
            needed = look_again(slot, column, needed);
            next_needed = look_again(next_slot, column, next_needed);
            let next_rhs = load_rhs(next_slot.row, column, alpha);
            let later_slot = load_slot(later_stop.own);
            let latest_stop = stop_at(start + 3u * GROUP + local);
            publish_near(wrapped(here + GROUP), Words(NONE));
            let begun = start_of(slot, alpha, rhs);
{% for i in range(4) %}
            let near{{ i }} = wrapped(here + RECENT - distance_of(stop, {{ i }}u));
{% endfor %}
            loop {
                let all = Four({% for i in range(4) %}select(look_near(near{{ i }}), needed[{{ i }}], near{{ i }} == here), {% endfor %});
                if !is_computed(value) & has_all(all) {
                    value = value_of(slot, alpha, begun, all);
                    publish_near(here, value);
                    publish(place_of(stop.own, column), value);
                }
                if !has_all(needed) {
                    needed = look_again(slot, column, needed);
                }
                polls++;
                if subgroupAll(is_computed(value) | (polls > p.end)) {
                    break;
                }
            }
            if start + local < end && is_computed(value) {
                store_x(slot.row, column, value);
            }
            if polls > p.end {
                give_up();
            }
            here = wrapped(here + GROUP);
            workgroupBarrier();
            stop = next_stop;
            next_stop = later_stop;
            later_stop = latest_stop;
            slot = next_slot;
            next_slot = later_slot;
            rhs = next_rhs;
            needed = next_needed;
        }
    }
}
