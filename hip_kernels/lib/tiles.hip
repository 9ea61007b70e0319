// Folds each row of a pattern into a `Total`, tile by tile; src/op/pattern.rs describes the tiles and the two passes.
//
// A team takes a row's piece of a tile for one column, and joins its totals as a fixed tree. The kernel gives
// `nothing`, `stage`, `share`, `join` and `finish`. The first member of a team calls `finish` once for each row and
// column. Runs are of one tile here, since longer ones were slower.

// The entries that a team sums for one column, and which of its members this is.
struct Piece {
    u32 first, end, member, team, column;
};

// A row, with INSIDE if the corner divides it, and an entry.
struct Corner {
    u32 row, entry;
};

DEVICE Corner corner(const Params &p, u64 tile) {
    return {p.offsets[p.rows + 1 + 2 * tile], p.offsets[p.rows + 2 + 2 * tile]};
}

template <class Total> DEVICE Total &carry_of(const Params &p, u64 tile, bool goes_on, u32 column) {
    return static_cast<Total *>(p.carries)[(2 * tile + goes_on) * p.width + column];
}

// Finishes the divided row that ends in a tile, if there is one.
template <class Job> DEVICE void join_pieces(const Params &p, Job &job) {
    typedef decltype(job.nothing()) Total;
    const u32 item = p.grid.group_index() * (GROUP / JOINERS) + local_index() / JOINERS, width = p.width;
    const u32 member = local_index() % JOINERS, tile = least<u32>(item / width, p.tiles - 1), column = item % width;
    const u32 row = corner(p, tile).row - INSIDE;
    const bool is_due = item / width == tile && row < corner(p, tile + 1).row % INSIDE;
    Total total = job.nothing();
    if (is_due) {
        ROLLED for (u32 other = (row + p.offsets[row]) / TILE_STRIDE + member; other <= tile; other += JOINERS) {
            total = Job::join(total, carry_of<Total>(p, other, other < tile, column));
        }
    }
    total = join_team(total, JOINERS, [](Total a, Total b) INLINED { return Job::join(a, b); });
    if (is_due && member == 0) job.finish(row, column, total);
}

// `panel` is a power of two.
template <class Job> DEVICE void fold_tile(const Params &p, Job &job, u32 panel) {
    typedef decltype(job.nothing()) Total;
    const u32 group = p.grid.group_index(), local = local_index(), width = p.width, last_row = p.rows - 1;
    // A tile takes few enough instructions for a division to count.
    const u32 shift = highest_bit(panel), panels = (width + panel - 1) >> shift;
    const u32 tile = panels > 1 ? group / panels : group, first_column = (group - tile * panels) << shift;
    if (tile >= p.tiles) return;
    const Corner start = corner(p, tile), end = corner(p, tile + 1);
    const u32 first_row = start.row % INSIDE, items = (end.row % INSIDE + end.row / INSIDE - first_row) * panel;
    const u32 team_bits = highest_bit(GROUP) - highest_bit(2 * least<u32>(most(items, 1), GROUP) - 1);
    const u32 team = 1 << team_bits, member = local & (team - 1);
    // These share a trip to memory with what `stage` loads.
    u32 row = least(first_row + (local >> team_bits >> shift), last_row), first = p.offsets[row],
        after = p.offsets[row + 1];
    job.stage(start.entry, end.entry, first_column);
    ROLLED for (u32 base = 0; base < items; base += GROUP) {
        const u32 item = base + (local >> team_bits), column = first_column + (item & (panel - 1));
        const bool is_due = item < items && column < width;
        const Piece piece = {u32(most(first, start.entry)), is_due ? least(after, end.entry) : 0, member, team, column};
        Total total = job.share(piece, start.entry);
        total = join_team(total, team, [](Total a, Total b) INLINED { return Job::join(a, b); });
        if (is_due && member == 0) {
            const bool goes_on = row + INSIDE == end.row;
            if (goes_on || row + INSIDE == start.row) {
                carry_of<Total>(p, tile, goes_on, column) = total;
            } else {
                job.finish(row, column, total);
            }
        }
        if (base + GROUP < items) {
            row = least(first_row + ((item + GROUP) >> shift), last_row);
            first = p.offsets[row], after = p.offsets[row + 1];
        }
    }
}

template <class Job> DEVICE void fold(const Params &p, Job &job, u32 panel) {
    if (p.joins) {
        join_pieces(p, job);
    } else {
        fold_tile(p, job, panel);
    }
}
