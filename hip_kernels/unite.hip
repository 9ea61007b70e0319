// The pattern of a sparse product; src/op/family/unite.rs describes it. A team takes one row.

// The slots of a table that hold less than `column`. Whatever other members do meanwhile, the last of those still does.
DEVICE u32 count_below(const u32 *table, u32 slots, u32 column) {
    return partition(slots, [&](u32 i) INLINED { return shared_load(table + i) < column; });
}

DEVICE void insert(u32 *table, u32 slots, u32 column) {
    u32 carried = column;
    ROLLED for (u32 slot = count_below(table, slots, column); slot < slots; slot++) {
        if (shared_load(table + slot) == carried) return;
        const u32 old = atomic_min(table + slot, carried);
        if (old == carried || old == NONE) return;
        carried = old > carried ? old : carried;
    }
}

DEVICE void gather(const Params &p, u32 row, u32 member, u32 *table, u32 slots) {
    u32 *const last = table + slots - 1, spent = 0;
    ROLLED for (u32 entry = p.a_offsets[row] + member; entry < p.a_offsets[row + 1]; entry += p.team) {
        const u32 k = p.a_columns[entry], first = k == NONE ? 0 : p.b_offsets[k];
        const u32 end = k == NONE ? 0 : p.b_offsets[k + 1];
        spent += 1 + end - first;
        if (spent > p.fuel || shared_load(last) != NONE) return void(atomic_min(last, 0));
        ROLLED for (u32 other = first; other < end; other++) insert(table, slots, p.b_columns[other]);
    }
}

DEVICE void raise_to(u32 *tally, u32 word) {
    if (atomic_load(tally) < word) atomic_max(tally, word);
}

KERNEL run(const Params p) {
    const u32 local = local_index(), team = p.team, member = local & (team - 1), slots = team * SLOTS_EACH;
    const u64 item = p.grid.group_index() * (GROUP / team) + local / team;
    u32 *const table = shared<u32>() + (local - member) * SLOTS_EACH;
    UNROLLED for (u32 i = 0; i < SLOTS_EACH; i++) shared<u32>()[i * GROUP + local] = NONE;
    barrier();
    u32 row = least(item, p.count - 1);
    if (p.has_listed) row = p.listed[FIRST_ROW + row];
    const u32 given = p.a_offsets[row + 1] - p.a_offsets[row];
    const bool is_due = item < p.count && given <= p.longest;
    if (is_due) gather(p, row, member, table, slots);
    barrier();
    if (!is_due) return;
    if (table[slots - 1] != NONE) {
        if (member == 0 && !p.fills) p.misfits[FIRST_ROW + atomic_add(p.misfits + COUNT, 1)] = row;
    } else if (p.fills) {
        const u32 first = p.offsets[row], made = p.offsets[row + 1] - first;
        ROLLED for (u32 slot = member; slot < made; slot += team) p.columns[first + slot] = table[slot];
    } else if (member == 0) {
        const u32 made = count_below(table, slots, NONE);
        p.offsets[row] = made;
        raise_to(p.misfits + LONGEST_GIVEN, given);
        raise_to(p.misfits + LONGEST_MADE, made);
    }
}
