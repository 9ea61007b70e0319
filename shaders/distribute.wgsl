// One digit of a radix sort; src/op/family/distribute.rs describes it. A workgroup takes its block in rounds of one key
// for each invocation. Invocation d keeps the place of the next key whose digit is d.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

var<workgroup> next: array<atomic<u32>, GROUP>;
// For each 32 invocations and each digit, a bit for those that have it. Counting the bits before one's own keeps the order.
var<workgroup> holders: array<atomic<u32>, GROUP * GROUP / 32u>;

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let block = group_index(group, groups);
    let blocks = div_ceil(p.count, SORT_BLOCK);
    if block >= blocks {
        return;
    }
    var place = 0u;
    if p.moves != 0u {
        place = counts[local * blocks + block];
    }
    for (var first = block * SORT_BLOCK; first < min(p.count, (block + 1u) * SORT_BLOCK); first += GROUP) {
        let i = first + local;
        let key = keys[min(i, p.count - 1u)];
        let digit = (key >> p.shift) % GROUP;
        atomicStore(&next[local], place);
{% for word in range(8) %}
        atomicStore(&holders[{{ word }}u * GROUP + local], 0u);
{% endfor %}
        workgroupBarrier();
        if i < p.count {
            atomicAdd(&holders[local / 32u * GROUP + digit], 1u << (local % 32u));
        }
        workgroupBarrier();
        if i < p.count && p.moves != 0u {
            var to = atomicLoad(&next[digit]);
{% for word in range(8) %}
            if {{ word }}u <= local / 32u {
                let earlier = select(NONE, (1u << (local % 32u)) - 1u, {{ word }}u == local / 32u);
                to += countOneBits(atomicLoad(&holders[{{ word }}u * GROUP + digit]) & earlier);
            }
{% endfor %}
            var value = i;
            if p.has_values != 0u {
                value = values[i];
            }
            to_keys[to] = key;
            to_values[to] = value;
        }
{% for word in range(8) %}
        place += countOneBits(atomicLoad(&holders[{{ word }}u * GROUP + local]));
{% endfor %}
        workgroupBarrier();
    }
    if p.moves == 0u {
        counts[local * blocks + block] = place;
    }
}
