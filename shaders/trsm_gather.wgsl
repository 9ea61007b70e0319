// Puts a matrix's values in slot order, and finds the first zero pivot. One invocation writes one slot.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

struct Params {
    slots: u32,
}

@group(0) @binding(1) var<storage, read_write> weights: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> diagonal: array<u32>;
@group(0) @binding(3) var<storage, read_write> first_zero: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read> values: array<u32>;
@group(0) @binding(5) var<storage, read> weight_sources: array<vec4u>;
@group(0) @binding(6) var<storage, read> diagonal_sources: array<u32>;
@group(0) @binding(7) var<storage, read> rows: array<u32>;

const NONE = 0xffffffffu;
const ONE = 0xfffffffeu;
const SIGN = 0x80000000u;

fn fetch(source: u32, flip: u32) -> u32 {
    if source >= ONE {
        return select(0u, bitcast<u32>(1.0f), source == ONE);
    }
    return values[source] ^ flip;
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let slot = group_index(group, groups) * GROUP + local;
    if slot >= p.slots {
        return;
    }
    let sources = weight_sources[slot];
    weights[slot] = vec4u(fetch(sources.x, SIGN), fetch(sources.y, SIGN), fetch(sources.z, SIGN), fetch(sources.w, SIGN));
    let pivot = fetch(diagonal_sources[slot], 0u);
    diagonal[slot] = pivot;
    if (pivot & ~SIGN) == 0u {
        atomicMin(&first_zero[0], rows[slot]);
    }
}
