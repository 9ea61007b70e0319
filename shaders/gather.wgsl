// out[row] = table[ids[row] - first], for the ids that this piece of the table holds. The piece that starts the table
// also fills the row of an id that no piece holds with NaN. One invocation writes four neighbours of a row.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/quads.wgsl" as quads %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

{{ quads.input("table", table) }}
{{ quads.output("out", out) }}

// A table has fewer than 2^31 rows, so a negative id comes out too large.
fn id_of(entry: u32, row: u32) -> u32 {
    let i = at(p.ids, entry, row, 0u);
    if size_of(p.ids.kind) == 4u {
        return ids[i];
    }
    return select(ids[2u * i], SIGN, ids[2u * i + 1u] != 0u);
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    if index >= p.quads {
        return;
    }
    let across = div_ceil(p.n, 4u);
    let entry = index / across / p.m;
    let row = index / across % p.m;
    let col = index % across * 4u;
    let id = id_of(entry, row);
    // A NaN that is no constant, which a compiler could assume away.
    var values = Quad(from_words(Words(id | ~SIGN)));
    if id - p.first < p.piece_rows {
        values = load_quad_table(entry, id - p.first, col);
    } else if p.first != 0u || id < p.table_rows {
        return;
    }
    store_quad_out(entry, row, col, values);
}
