// dst = src, bit for bit, between any two layouts. Conjugating flips one bit. One invocation writes one element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

{{ lib.store_bits("dst") }}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    let entry = index / (p.m * p.n);
    if entry >= p.count {
        return;
    }
    let row = index / p.n % p.m;
    let col = index % p.n;
    let position = at(p.src, entry, row, col);
    let size = size_of(p.src.kind);
    let words = div_ceil(size, 4u);
    for (var i = 0u; i < words; i++) {
        let byte = position * size + 4u * i;
        let flip = select(0u, p.src.conj << 31u, i + 1u == words);
        store_bits_dst(at(p.dst, entry, row, col) * words + i, min(size, 4u), (src[byte / 4u] >> (byte % 4u * 8u)) ^ flip);
    }
}
