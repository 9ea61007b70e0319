// One pass of a prefix sum; src/op/family/scan.rs describes it. One invocation writes eight neighbours.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

var<workgroup> totals: array<u32, 2u * GROUP>;

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let block = group_index(group, groups);
    if block * SCAN_BLOCK >= p.count {
        return;
    }
    let first = block * SCAN_BLOCK + 8u * local;
    var total = 0u;
{% for i in range(8) %}
    var word{{ i }} = 0u;
    if first + {{ i }}u < p.count {
        word{{ i }} = words[first + {{ i }}u];
    }
    total += word{{ i }};
{% endfor %}
    var before = 0u;
    if p.adds != 0u {
        before = sums[block];
    } else {
        var sum = total;
{% for step in range(8) %}
        totals[{{ step % 2 }}u * GROUP + local] = sum;
        workgroupBarrier();
        if local >= {{ 2 ** step }}u {
            sum += totals[{{ step % 2 }}u * GROUP + local - {{ 2 ** step }}u];
        }
{% endfor %}
        if local == GROUP - 1u {
            sums[block] = sum;
        }
        before = sum - total;
    }
{% for i in range(8) %}
    if first + {{ i }}u < p.count {
        words[first + {{ i }}u] = before + p.adds * word{{ i }};
    }
    before += (1u - p.adds) * word{{ i }};
{% endfor %}
}
