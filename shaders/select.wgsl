// Keeps the strong entries of each row; src/op/family/select.rs says which. One invocation takes one row.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

fn mixed(x: u32, by: u32) -> u32 {
    return ((x ^ (x >> 15u)) * by) & (NONE >> 1u);
}

fn strength(entry: u32) -> f32 {
    return sqrt(bitcast<f32>(weights[entry]) / f32(p.block));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let row = group_index(group, groups) * GROUP + local;
    if row >= p.rows {
        return;
    }
    let first = offsets[row];
    let end = select(offsets[row + 1u], first, offsets[row + 1u] - first > p.longest);
    var sum = 0.0;
    var greatest = 0.0;
    for (var entry = first; entry < end; entry++) {
        let own = select(strength(entry), 0.0, columns[entry] == row);
        sum += own;
        greatest = max(greatest, own);
    }
    var threshold = bitcast<f32>(p.threshold);
    if sum > bitcast<f32>(COUPLED) {
        threshold = min(threshold, 0.5 * greatest);
    }
    for (var entry = first; entry < end; entry++) {
        if columns[entry] == row || strength(entry) >= threshold {
            kept[entry] = columns[entry];
        }
    }
    keys[row] = select(0u, mixed(mixed(mixed(row, 0x9e3779b1u), 0x85ebca77u), 0xc2b2ae3du) + 1u, greatest >= threshold);
}
