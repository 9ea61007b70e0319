// Gives each segment a value from those of its terms; src/op/family/sweep.rs has the rules. One invocation writes one
// segment at a time. In each round it looks for four of its terms, and takes them in once it has all four.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/segment.wgsl" %}

// The values of this chunk's segments.
var<workgroup> recent: array<atomic<u32>, GROUP>;
var<workgroup> unfinished: atomic<u32>;
var<workgroup> news: u32;

// What a term of the highest level counts in `sum`. Lower ones count less, rounded up.
const UNIT = 1u << 24u;

struct Summary {
    top: u32,
    sum: u32,
}

fn lowered(sum: u32, levels: u32) -> u32 {
    let shift = 2u * min(levels, 15u);
    return (sum + (1u << shift) - 1u) >> shift;
}

fn take(so_far: Summary, value: u32, is_row: bool) -> Summary {
    if p.rule == COLOURS {
        return Summary(so_far.top | select(value, (1u << (value % 32u)) % MIRRORED, is_row), 0u);
    }
    let level = value + u32(is_row || p.rule == SLOT_LEVELS);
    let top = max(so_far.top, level);
    return Summary(top, lowered(so_far.sum, top - so_far.top) + lowered(UNIT, top - level));
}

fn result(all: Summary, is_root: bool) -> u32 {
    if p.rule == COLOURS && is_root {
        return countOneBits(all.top & ~(all.top + 1u));
    }
    return all.top + select(0u, u32(all.sum > 4u * UNIT) + u32(all.sum > 16u * UNIT), p.rule == SLOT_LEVELS);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) local: u32) {
    var rounds = 0u;
    var highest = 0u;
    loop {
        if local == 0u {
            news = NONE;
            if atomicLoad(&control[RESUME]) == NONE {
                news = atomicAdd(&control[TICKET], 1u);
            }
            atomicStore(&unfinished, GROUP);
        }
        let chunk = workgroupUniformLoad(&news);
        if chunk >= div_ceil(p.segments, GROUP) {
            break;
        }
        let item = min(chunk * GROUP + local, p.segments - 1u);
        let segment = segment_at(item);
        var is_due = chunk * GROUP + local == item && atomicLoad(&found[item]) == NONE;
        atomicStore(&recent[local], atomicLoad(&found[item]));
        if !is_due {
            atomicSub(&unfinished, 1u);
        }
        var left = segment.end - segment.begin;
        var summary = Summary();
        var needs = vec4u(NONE);
        var are_rows = vec4<bool>();
        var values = vec4u();
        // Finding a segment is a search.
        rounds += 32u;
        var is_open = true;
        loop {
            if local == 0u {
                news = atomicLoad(&unfinished);
            }
            is_open = workgroupUniformLoad(&news) != 0u;
            if !is_open || rounds >= p.budget {
                break;
            }
            rounds++;
            // After a `continue`, a browser's compiler would take the loop to diverge, and refuse its barrier.
            if is_due && all(values != vec4u(NONE)) {
                // Only the first four may be fewer.
                let count = min(left, (left - 1u) % 4u + 1u);
{% for i in range(4) %}
                needs[{{ i }}] = NONE;
                if {{ i }}u < count {
                    let term = term_at(segment, segment.end - left + {{ i }}u);
                    needs[{{ i }}] = term.item;
                    are_rows[{{ i }}] = term.source != ONE;
                    values[{{ i }}] = NONE;
                }
{% endfor %}
                left -= count;
            }
{% for i in range(4) %}
            if is_due && values[{{ i }}] == NONE {
                if needs[{{ i }}] >= chunk * GROUP {
                    values[{{ i }}] = atomicLoad(&recent[needs[{{ i }}] % GROUP]);
                } else {
                    values[{{ i }}] = atomicLoad(&found[needs[{{ i }}]]);
                }
            }
{% endfor %}
            if is_due && all(values != vec4u(NONE)) {
{% for i in range(4) %}
                if needs[{{ i }}] != NONE {
                    summary = take(summary, values[{{ i }}], are_rows[{{ i }}]);
                }
{% endfor %}
                if left == 0u {
                    let value = result(summary, segment.later == 0u);
                    atomicStore(&recent[local], value);
                    atomicStore(&found[item], value);
                    if segment.later == 0u {
                        by_row[segment.row] = value;
                        highest = max(highest, value);
                    }
                    atomicSub(&unfinished, 1u);
                    is_due = false;
                }
            }
        }
        if is_open || rounds >= p.budget {
            atomicMin(&control[RESUME], chunk + u32(!is_open));
            break;
        }
    }
    if highest > atomicLoad(&control[HIGHEST]) {
        atomicMax(&control[HIGHEST], highest);
    }
}
