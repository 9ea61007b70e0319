// Stages of ILU(0) in place; src/op/family/eliminate.rs describes one. A team writes one row, and reads rows
// that earlier stages finished. In a round, each member updates other entries of the row.

struct Run {
    u32 first, end;
};

DEVICE Num &value(const Params &p, u32 entry) { return element(p.values, entry).bits; }

// The entry of a non-empty run that has this column, or NONE.
DEVICE u32 find(const Params &p, Run run, u32 column) {
    u32 low = run.first;
    for (u32 len = run.end - run.first; len > 1; len -= len / 2)
        low += p.columns[low + len / 2] <= column ? len / 2 : 0;
    return p.columns[low] == column ? low : NONE;
}

// Takes `factor` times the run `other` from the run `own`, where their columns meet. It walks the
// shorter and searches the longer, so that one long row does not slow every row that touches it.
DEVICE void subtract(const Params &p, Run own, Num factor, Run other, u32 member, u32 team) {
    const bool walks_own = own.end - own.first < other.end - other.first;
    const Run walked = walks_own ? own : other, searched = walks_own ? other : own;
    for (u32 entry = walked.first + member; entry < walked.end; entry += team) {
        const u32 found = find(p, searched, p.columns[entry]);
        if (found == NONE) continue;
        Num &to = value(p, walks_own ? entry : found);
        to = guarded_multiply_add(-factor, value(p, walks_own ? found : entry), to);
    }
}

// One that is not finite is left as it is, for pivots.hip to find.
DEVICE void judge_pivot(const Params &p, u32 row, u32 diagonal) {
    Num pivot = value(p, diagonal);
    if (!is_finite(pivot)) return;
    if (p.hermitian) value(p, diagonal) = pivot = from_real(real_part(pivot));
    if (is_zero(pivot)) atomic_min(p.verdict + ZERO, row);
    if (p.hermitian && real_part(pivot) < 0) atomic_min(p.verdict + NEGATIVE, row);
}

KERNEL run(const Params p) {
    follow_last_launch();
    u32 *const most_rounds = shared<u32>();
    for (u64 s = p.first; s < p.end; s++) {
        const Stage stage = p.stages[s];
        if (local_index() == 0) *most_rounds = 0;
        barrier();
        const u32 place = stage.rows[0] + p.grid.group_index() * (GROUP / stage.team) + local_index() / stage.team;
        const u32 member = local_index() % stage.team;
        const bool has_row = place < stage.rows[1], leads = has_row && member == 0;
        const u32 row = p.order[least(place, stage.rows[1] - 1)], diagonal = p.diagonals[row];
        if (leads && stage.rounds[0] == 0) {
            const Num given = value(p, diagonal);
            value(p, diagonal) =
                guarded_multiply_add(read_factor(p.shift, 0), is_zero(given) ? from_real(1) : given, given);
        }
        // The level's longest row may be another workgroup's.
        if (leads) atomic_max(most_rounds, diagonal - p.offsets[row]);
        barrier();
        const u32 end = least(stage.rounds[1], *most_rounds);
        for (u32 round = stage.rounds[0]; round < end; round++) {
            const u32 entry = p.offsets[row] + round;
            Num factor = {};
            if (has_row && entry < diagonal) {
                const u32 k = p.columns[entry];
                factor = divide(value(p, entry), value(p, p.diagonals[k]));
                subtract(p, {entry + 1, p.offsets[row + 1]}, factor, {p.diagonals[k] + 1, p.offsets[k + 1]}, member,
                         stage.team);
            }
            barrier();
            if (leads && entry < diagonal) value(p, entry) = factor;
        }
        if (leads && stage.is_last) judge_pivot(p, row, diagonal);
        barrier();
    }
}
