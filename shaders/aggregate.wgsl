// One step of gathering nodes into aggregates; src/op/family/aggregate.rs has the steps. One invocation takes one node.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

fn end_of(node: u32) -> u32 {
    return select(offsets[node + 1u], offsets[node], offsets[node + 1u] - offsets[node] > p.longest);
}

fn greatest_near(node: u32) -> u32 {
    var greatest = old[node];
    let end = end_of(node);
    for (var entry = offsets[node]; entry < end; entry++) {
        let other = links[entry];
        greatest = max(greatest, old[select(other, node, other == NONE)]);
    }
    return greatest;
}

// Weights are never negative, so their bits order them.
fn heaviest_aggregate(node: u32) -> u32 {
    var best = NONE;
    var heaviest = 0u;
    let end = end_of(node);
    for (var entry = offsets[node]; entry < end; entry++) {
        let other = links[entry];
        if other != NONE && old[other] != NONE && weights[entry] > heaviest {
            best = old[other];
            heaviest = weights[entry];
        }
    }
    return best;
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let node = group_index(group, groups) * GROUP + local;
    if node >= p.rows {
        return;
    }
    if p.step == SPREAD {
        out[node] = greatest_near(node);
    } else if p.step == DECIDE {
        let key = out[node];
        if key == 0u || key == ROOT {
            return;
        }
        let greatest = greatest_near(node);
        if greatest == key || greatest == ROOT {
            out[node] = select(0u, ROOT, greatest == key);
        } else if atomicLoad(&unsettled[0]) < p.round {
            atomicMax(&unsettled[0], p.round);
        }
    } else if p.step == MARK {
        out[node] = u32(old[node] == ROOT);
    } else if p.step == JOIN {
        var own = old[node];
        if own == NONE {
            own = heaviest_aggregate(node);
        }
        out[node] = own;
    } else if old[node] != ROOT {
        out[node] = NONE;
    }
}
