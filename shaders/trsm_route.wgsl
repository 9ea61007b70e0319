// Writes the route of the strips; src/op/family/route.rs describes it. One invocation writes one position.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let position = group_index(group, groups) * GROUP + local;
    if position >= p.slots {
        return;
    }
    let slot = order[position];
    let within = position % p.strip;
    var distances = 0u;
    var count = 0u;
    var crossing = 0u;
{% for i in range(4) %}
    if needs[4u * slot + {{ i }}u] != NONE {
        let distance = position - positions[needs[4u * slot + {{ i }}u]];
        distances |= select(0u, distance << {{ 8 * i }}u, distance <= min(within, GROUP - 1u));
        count++;
        crossing += select(0u, 1u + u32(distance % p.strip != 0u), distance > within);
    }
{% endfor %}
    rows[2u * (p.slots + position)] = slot;
    rows[2u * (p.slots + position) + 1u] = distances;
    if local == 0u && within > 0u && rows[p.slots + slot] == rows[p.slots + order[position - GROUP]] {
        atomicAdd(&tallies[CROWDED], 1u);
    }
    if position % SAMPLED == 0u {
        atomicAdd(&tallies[NEEDS], count);
        atomicAdd(&tallies[CROSSING], crossing);
    }
}
