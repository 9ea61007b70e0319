// Solves every slot in one dispatch. One invocation writes one slot of one column at a time.
//
// Workgroups draw chunks from a ticket, so whatever a slot needs has been drawn by a workgroup that
// has started. WGSL does not promise that it advances, so the wait is bounded: whoever runs out of
// polls marks the solve and leaves, and the rescue passes finish it. `p.end` is that budget.
{% include "lib/slot.wgsl" %}

{% set is_double, parts = number.real == "f64", 2 if number.is_complex else 1 %}
// The bits of a real or imaginary part, which are loaded and stored as one.
alias Part = {{ "u64" if is_double else "u32" }};
const PARTS = {{ parts }}u;

var<workgroup> drawn: u32;
var<workgroup> leaving: atomic<u32>;

fn look(place: u32) -> Words {
{% for i in range(parts) %}
    let part{{ i }} = atomicLoad(&work[PARTS * place + {{ i }}u]);
{% endfor %}
    return Words({% for i in range(parts) %}u32(part{{ i }}), {{ "u32(part%d >> 32u), " | format(i) if is_double }}{% endfor %});
}

fn publish(place: u32, value: Words) {
{% for i in range(parts) %}
{% if is_double %}
    atomicStore(&work[PARTS * place + {{ i }}u], u64(value[{{ 2 * i }}]) | (u64(value[{{ 2 * i + 1 }}]) << 32u));
{% else %}
    atomicStore(&work[PARTS * place + {{ i }}u], value{{ "[%d]" | format(i) if parts > 1 }});
{% endif %}
{% endfor %}
}

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) local: u32) {
    let items = p.slots * p.columns;
    let chunks = div_ceil(items, GROUP);
    if local == 0u {
        atomicStore(&leaving, 0u);
    }
    let alpha = read_factor(p.alpha, 0u);
    var polls = 0u;
    loop {
        if local == 0u {
            drawn = NONE;
            if atomicLoad(&leaving) == 0u {
                // The ticket starts with every bit set, like the rest of `work`.
                drawn = u32(atomicAdd(&work[TICKET], Part(1))) + 1u;
            }
        }
        let chunk = workgroupUniformLoad(&drawn);
        if chunk >= chunks {
            break;
        }
        let item = chunk * GROUP + local;
        var done = item >= items;
        let column = item % p.columns;
        let slot = load_slot(min(item / p.columns, p.slots - 1u));
        let start = start_of(slot, alpha, load_rhs(select(slot.row, NONE, done), column, alpha));
        var needed = Four({% for i in range(4) %}Words(select(NONE, 0u, slot.needs[{{ i }}] == NONE)), {% endfor %});
        // A subgroup leaves this loop as one. A lane that left alone might be parked, with its store
        // still to come, until a neighbour that waits for that store had left too.
        loop {
            if !done {
{% for i in range(4) %}
                if !is_computed(needed[{{ i }}]) {
                    needed[{{ i }}] = look(place_of(slot.needs[{{ i }}], column));
                }
{% endfor %}
                if {% for i in range(4) %}is_computed(needed[{{ i }}]){{ " & " if not loop.last }}{% endfor %} {
                    // Others wait for this value, so a sure one goes out before any branch is joined again.
                    let attempt = attempt_at(slot, start, needed);
                    var value = attempt.value;
                    if attempt.is_sure {
                        publish(CONTROL + item, value);
                    } else {
                        value = settled(slot, alpha, start, attempt, needed);
                        publish(CONTROL + item, value);
                    }
                    store_x(slot.row, column, value);
                    done = true;
                }
            }
            polls++;
            if subgroupAll(done) || polls > p.end {
                break;
            }
        }
        if polls > p.end {
            publish(GAVE_UP, Words());
            atomicStore(&stalled[0], 1u);
            atomicStore(&leaving, 1u);
        }
        workgroupBarrier();
    }
}
