// Folds each row of a pattern into a `Total`, tile by tile; src/op/pattern.rs describes the tiles and the two passes.
//
// A team takes a row's piece of a tile for one column, and joins its totals as a fixed tree. The kernel gives `nothing`,
// `fetch`, `stage`, `end_staging`, `share`, `join` and `finish`. The first member of a team calls `finish` once for each row
// and column.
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

// A tile's rows, each with every column of a panel, are its items.
struct Tile {
    start: vec2u,
    end: vec2u,
    items: u32,
    team_bits: u32,
}

// Apart from its tile, which a compiler must see to be the same in all invocations.
struct Row {
    number: u32,
    first: u32,
    end: u32,
}

fn tile_between(start: vec2u, end: vec2u, shift: u32) -> Tile {
    let items = (end.x % INSIDE + end.x / INSIDE - start.x % INSIDE) << shift;
    return Tile(start, end, items, firstLeadingBit(GROUP) - firstLeadingBit(2u * clamp(items, 1u, GROUP) - 1u));
}

fn row_of(tile: Tile, item: u32, shift: u32) -> Row {
    let row = min(tile.start.x % INSIDE + (item >> shift), p.rows - 1u);
    return Row(row, offsets[row], offsets[row + 1u]);
}

// Starts the loads that need only the tile's corners.
fn open(tile: Tile, shift: u32, local: u32) -> Row {
    let row = row_of(tile, local >> tile.team_bits, shift);
    fetch(tile.start.y, tile.end.y, local);
    return row;
}

fn within(tile: Tile, row: Row) -> Row {
    return Row(row.number, max(row.first, tile.start.y), min(row.end, tile.end.y));
}

fn fold_tile(number: u32, tile: Tile, first_row: Row, first_column: u32, shift: u32, local: u32) {
    let team = 1u << tile.team_bits;
    let member = local & (team - 1u);
    for (var base = 0u; base < tile.items; base += GROUP) {
        let item = base + (local >> tile.team_bits);
        let column = first_column + (item & ((1u << shift) - 1u));
        let is_due = item < tile.items && column < p.width;
        var row = first_row;
        // These loads are used within the branch, or a wait for them would also be one for the next tile.
        if base > 0u {
            row = within(tile, row_of(tile, item, shift));
        }
        var total = share(Piece(row.first, select(row.first, row.end, is_due), member, team, column), tile.start.y);
        {{ lib.join_team("total", "totals", "join", "team", "is_due") }}
        if is_due && member == 0u {
            let goes_on = row.number + INSIDE == tile.end.x;
            if goes_on || row.number + INSIDE == tile.start.x {
                carries[carry_of(number, goes_on, column)] = total;
            } else {
                finish(row.number, column, total);
            }
        }
    }
}

fn fold_run(group: u32, local: u32) {
    // A tile takes few enough instructions for a division to count.
    let shift = {{ "0u" if is_single else "firstLeadingBit(p.panel)" }};
    var run = group;
    var first_column = 0u;
    if p.width > p.panel {
        let panels = (p.width + p.panel - 1u) >> shift;
        run = group / panels;
        first_column = (group - run * panels) << shift;
    }
    if run >= p.runs {
        return;
    }
    var number = run * p.run;
    let last = min(number + p.run, p.tiles) - 1u;
    var tile = tile_between(corner(number), corner(number + 1u), shift);
    var later = corner(min(number + 2u, p.tiles));
    var next_row = open(tile, shift, local);
    loop {
        stage(tile.start.y, tile.end.y, first_column, local);
        let row = within(tile, next_row);
        let next = tile_between(tile.end, later, shift);
        if number < last {
            next_row = open(next, shift, local);
            later = corner(min(number + 3u, p.tiles));
        }
        end_staging(local);
        fold_tile(number, tile, row, first_column, shift, local);
        if number == last {
            break;
        }
        number++;
        tile = next;
        workgroupBarrier();
    }
}

fn fold(group: u32, local: u32) {
    if p.joins != 0u {
        join_pieces(group, local);
    } else {
        fold_run(group, local);
    }
}
