// What the passes that poll share.
//
// Workgroups draw their work from a ticket, so whatever a slot needs has been drawn by a workgroup that
// has started. WGSL does not promise that it advances, so the wait is bounded: whoever runs out of
// polls marks the solve and leaves, and the rescue passes finish it. `p.end` is that budget.
//
// A subgroup leaves a polling loop as one. A lane that left alone might be parked, with its store
// still to come, until a neighbour that waits for that store had left too.
{% if in_browser %}
// naga takes neither line, and needs neither.
enable subgroups;
diagnostic(off, subgroup_uniformity);
{% endif %}
{% import "lib/polled.wgsl" as polled %}
{% include "lib/slot.wgsl" %}

// The bits of a real or imaginary part, which are loaded and stored as one.
alias Part = {{ "u64" if number.real == "f64" else "u32" }};
const PARTS = {{ 2 if number.is_complex else 1 }}u;

var<workgroup> drawn: u32;
var<workgroup> leaving: atomic<u32>;

{{ polled.accessors("look", "publish", "work", number) }}

// Zero for an absent need, and otherwise not yet computed.
fn awaited(slot: Slot) -> Four {
    return Four({% for i in range(4) %}Words(select(NONE, 0u, slot.needs[{{ i }}] == NONE)), {% endfor %});
}

fn has_all(needed: Four) -> bool {
    return {% for i in range(4) %}is_computed(needed[{{ i }}]){{ " & " if not loop.last }}{% endfor %};
}

fn look_again(slot: Slot, column: u32, so_far: Four) -> Four {
    var needed = so_far;
{% for i in range(4) %}
    if !is_computed(needed[{{ i }}]) {
        needed[{{ i }}] = look(place_of(slot.needs[{{ i }}], column));
    }
{% endfor %}
    return needed;
}

// The first invocation gets the next ticket, less one: that starts with every bit set, like the rest of `work`.
fn draw(local: u32) -> u32 {
    var ticket = Part(0);
    if local == 0u {
        ticket = atomicAdd(&work[TICKET], Part(1));
    }
    return u32(ticket);
}

// Gives that ticket to all, or NONE once someone in this workgroup has given up. It is a barrier.
fn announce(ticket: u32, local: u32, is_first: bool) -> u32 {
    if local == 0u {
        if is_first {
            atomicStore(&leaving, 0u);
        }
        drawn = select(NONE, ticket + 1u, atomicLoad(&leaving) == 0u);
    }
    return workgroupUniformLoad(&drawn);
}

fn give_up() {
    publish(GAVE_UP, Words());
    atomicStore(&stalled[0], 1u);
    atomicStore(&leaving, 1u);
}
