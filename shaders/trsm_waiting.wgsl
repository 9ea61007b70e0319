// Solves every slot in one dispatch. One invocation writes one slot of one column at a time.
//
// Workgroups draw chunks from a ticket, so whatever a slot needs has been drawn by a workgroup that
// has started. WGSL does not promise that it advances, so the wait is bounded: whoever runs out of
// polls marks the solve and leaves, and the rescue passes finish it.
{% import "lib/macros.wgsl" as lib %}
{% set waiting = true %}
{% include "lib/slot.wgsl" %}

@group(0) @binding(8) var<storage, read_write> stalled: array<atomic<u32>>;

var<workgroup> drawn: u32;
var<workgroup> leaving: atomic<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) local: u32) {
    let items = p.slots * p.columns;
    let chunks = div_ceil(items, GROUP);
    if local == 0u {
        atomicStore(&leaving, 0u);
    }
    var polls = 0u;
    loop {
        if local == 0u {
            drawn = NONE;
            if atomicLoad(&leaving) == 0u {
                // The ticket starts at NONE, like the rest of `work`.
                drawn = atomicAdd(&work[TICKET], 1u) + 1u;
            }
        }
        let chunk = workgroupUniformLoad(&drawn);
        if chunk >= chunks {
            break;
        }
        let item = chunk * GROUP + local;
        var done = item >= items;
        let own = min(item, items - 1u);
        let task = load_task(own / p.columns, own % p.columns);
        var seen = nothing_seen(task);
        // A subgroup leaves this loop as one. A lane that left alone might be parked, with its store
        // still to come, until a neighbour that waits for that store had left too.
        loop {
            if !done {
                seen = poll(task, seen);
                if all(seen != vec4u(NONE)) {
                    finish(task, seen);
                    done = true;
                }
            }
            polls++;
            if subgroupAll(done) || polls > p.end {
                break;
            }
        }
        if polls > p.end {
            atomicStore(&work[GAVE_UP], 0u);
            atomicStore(&stalled[0], 1u);
            atomicStore(&leaving, 1u);
        }
        workgroupBarrier();
    }
}
