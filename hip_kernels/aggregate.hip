// One step of gathering nodes into aggregates; src/op/family/aggregate.rs has the steps. One thread takes one node.

DEVICE u32 end_of(const Params &p, u32 node) {
    return p.offsets[node + 1] - p.offsets[node] > p.longest ? p.offsets[node] : p.offsets[node + 1];
}

DEVICE u32 greatest_near(const Params &p, u32 node) {
    u32 greatest = p.old[node];
    for (u32 entry = p.offsets[node], end = end_of(p, node); entry < end; entry++) {
        const u32 other = p.links[entry], word = p.old[other == NONE ? node : other];
        greatest = word > greatest ? word : greatest;
    }
    return greatest;
}

// Weights are never negative, so their bits order them.
DEVICE u32 heaviest_aggregate(const Params &p, u32 node) {
    u32 best = NONE, heaviest = 0;
    ROLLED for (u32 entry = p.offsets[node], end = end_of(p, node); entry < end; entry++) {
        const u32 other = p.links[entry];
        if (other != NONE && p.old[other] != NONE && p.weights[entry] > heaviest)
            best = p.old[other], heaviest = p.weights[entry];
    }
    return best;
}

KERNEL run(const Params p) {
    const u64 node = p.grid.item();
    if (node >= p.rows) return;
    if (p.step == SPREAD) {
        p.out[node] = greatest_near(p, node);
    } else if (p.step == DECIDE) {
        const u32 key = p.out[node];
        if (key == 0 || key == ROOT) return;
        const u32 greatest = greatest_near(p, node);
        if (greatest == key || greatest == ROOT) {
            p.out[node] = greatest == key ? ROOT : 0;
        } else if (atomic_load(p.unsettled) < p.round) {
            atomic_max(p.unsettled, u32(p.round));
        }
    } else if (p.step == MARK) {
        p.out[node] = p.old[node] == ROOT;
    } else if (p.step == JOIN) {
        p.out[node] = p.old[node] == NONE ? heaviest_aggregate(p, node) : p.old[node];
    } else if (p.old[node] != ROOT) {
        p.out[node] = NONE;
    }
}
