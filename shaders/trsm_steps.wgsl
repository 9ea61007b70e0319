// Solves a run of steps with a barrier after each, so nothing waits on another workgroup. One
// workgroup writes one column. As a rescue, it does only what the waiting pass left undone.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/slot.wgsl" %}

{% if rescue %}
var<workgroup> mark: u32;
{% endif %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let column = group_index(group, groups);
    if column >= p.columns {
        return;
    }
{% if rescue %}
    if local == 0u {
        mark = atomicLoad(&work[GAVE_UP]);
    }
    if workgroupUniformLoad(&mark) == NONE {
        return;
    }
{% endif %}
    for (var step = p.first; step < p.end; step++) {
        let slot = rows[p.slots + step] + local;
        if slot < rows[p.slots + step + 1u]{% if rescue %} && atomicLoad(&work[word_of(slot, column)]) == NONE{% endif %} {
            solve_slot(slot, column);
        }
        storageBarrier();
    }
}
