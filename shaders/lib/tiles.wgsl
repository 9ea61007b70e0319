// Folds each row of a pattern into a `Total`, tile by tile; src/op/pattern.rs describes the tiles and the two passes.
//
// A team takes a row's piece of a tile for one column, and joins its totals as a fixed tree. The kernel gives `nothing`,
// `stage`, `share`, `join` and `finish`. The first member of a team calls `finish` once for each row and column.
{% import "lib/macros.wgsl" as lib %}

alias Item_carries = Total;
var<workgroup> totals: array<Total, GROUP>;

// The entries that a team sums for one column, and which of its members this is.
struct Piece {
    first: u32,
    end: u32,
    member: u32,
    team: u32,
    column: u32,
}

// A row, with INSIDE if the corner divides it, and an entry.
fn corner(tile: u32) -> vec2u {
    return vec2u(offsets[p.rows + 1u + 2u * tile], offsets[p.rows + 2u + 2u * tile]);
}

fn carry_of(tile: u32, goes_on: bool, column: u32) -> u32 {
    return (2u * tile + u32(goes_on)) * p.width + column;
}

// Finishes the divided row that ends in a tile, if there is one.
fn join_pieces(group: u32, local: u32) {
    let item = group * (GROUP / JOINERS) + local / JOINERS;
    let member = local % JOINERS;
    let tile = min(item / p.width, p.tiles - 1u);
    let column = item % p.width;
    let row = corner(tile).x - INSIDE;
    let is_due = item / p.width == tile && row < corner(tile + 1u).x % INSIDE;
    var total = nothing();
    if is_due {
        for (var other = (row + offsets[row]) / TILE_STRIDE + member; other <= tile; other += JOINERS) {
            total = join(total, carries[carry_of(other, other < tile, column)]);
        }
    }
    {{ lib.join_team("total", "totals", "join", "JOINERS") }}
    if is_due && member == 0u {
        finish(row, column, total);
    }
}

fn fold_tile(group: u32, local: u32) {
    // A tile takes few enough instructions for a division to count.
    let shift = {{ "0u" if is_single else "firstLeadingBit(p.panel)" }};
    var tile = group;
    var first_column = 0u;
    if p.width > p.panel {
        let panels = (p.width + p.panel - 1u) >> shift;
        tile = group / panels;
        first_column = (group - tile * panels) << shift;
    }
    if tile >= p.tiles {
        return;
    }
    let start = corner(tile);
    let end = corner(tile + 1u);
    let first_row = start.x % INSIDE;
    let items = (end.x % INSIDE + end.x / INSIDE - first_row) << shift;
    let team_bits = firstLeadingBit(GROUP) - firstLeadingBit(2u * clamp(items, 1u, GROUP) - 1u);
    let team = 1u << team_bits;
    let member = local & (team - 1u);
    // These share a trip to memory with what `stage` loads.
    var row = min(first_row + ((local >> team_bits) >> shift), p.rows - 1u);
    var entries = vec2u(offsets[row], offsets[row + 1u]);
    stage(start.y, end.y, first_column, local);
    for (var base = 0u; base < items; base += GROUP) {
        let item = base + (local >> team_bits);
        let column = first_column + (item & ((1u << shift) - 1u));
        let is_due = item < items && column < p.width;
        let piece = Piece(max(entries.x, start.y), select(0u, min(entries.y, end.y), is_due), member, team, column);
        var total = share(piece, start.y, local);
        {{ lib.join_team("total", "totals", "join", "team") }}
        if is_due && member == 0u {
            let goes_on = row + INSIDE == end.x;
            if goes_on || row + INSIDE == start.x {
                carries[carry_of(tile, goes_on, column)] = total;
            } else {
                finish(row, column, total);
            }
        }
        if base + GROUP < items {
            row = min(first_row + ((item + GROUP) >> shift), p.rows - 1u);
            entries = vec2u(offsets[row], offsets[row + 1u]);
        }
    }
}

fn fold(group: u32, local: u32) {
    if p.joins != 0u {
        join_pieces(group, local);
    } else {
        fold_tile(group, local);
    }
}
