// Solves a run of slots in chunks of one for each thread, with a barrier after each level, so nothing
// waits on another workgroup. One workgroup writes one column. A rescue does only what was left undone.
//
// The last two chunks' values stay in shared memory. All else is loaded a chunk or two before it is due,
// so a level costs no trip to device memory.

constexpr u32 RECENT = 2 * GROUP;

struct Task {
    // The needs that are in `needed` already are NONE.
    Slot slot;
    Four needed;
    // `value` is what the waiting pass left, in a rescue.
    Words rhs, value;
    // Its own level, then the first and last of its chunk.
    u32 level, first_level, last_level;
};

DEVICE Slot load_clamped(const Params &p, u32 own) { return load_slot(p, least<u32>(own, p.end - 1)); }

// For the chunk from `start`. The slots before `stored` are in `work`.
DEVICE Task begin(const Params &p, const Slot &slot, u32 start, u32 column, u32 stored, Num alpha) {
    const u32 *const levels = p.rows + p.slots, last = p.end - 1, own = start + local_index();
    Task task = {slot, {}, {}, unset(), NONE, levels[least(start, last)], levels[least(start + GROUP - 1, last)]};
    if (own > last) return task;
    task.level = levels[own];
    task.rhs = load_rhs(p, slot.row, column, alpha);
    if (p.rescue) task.value = *place_of(p, own, column);
    UNROLLED for (int i = 0; i < 4; i++) {
        if (slot.needs.at[i] >= stored) continue;
        task.needed.at[i] = *place_of(p, slot.needs.at[i], column);
        task.slot.needs.at[i] = NONE;
    }
    return task;
}

KERNEL run(const Params p) {
    follow_last_launch();
    const u32 column = p.grid.group_index(), local = local_index();
    if (column >= p.columns || (p.rescue && !is_computed(p.work[GAVE_UP]))) return;
    Words *const recent = shared<Words>();
    const Num alpha = read_factor(p.alpha, 0);
    Slot later = load_clamped(p, p.first + GROUP + local);
    Task next = begin(p, load_clamped(p, p.first + local), p.first, column, p.first, alpha);
    for (u32 start = p.first; start < p.end; start += GROUP) {
        Task task = next;
        next = begin(p, later, start + GROUP, column, start, alpha);
        later = load_clamped(p, start + 2 * GROUP + local);
        const Start begun = start_of(p, task.slot, alpha, task.rhs);
        const bool is_due = !is_computed(task.value);
        ROLLED for (u32 level = task.first_level; level <= task.last_level; level++) {
            if (level == task.level) {
                UNROLLED for (int i = 0; i < 4; i++) {
                    if (task.slot.needs.at[i] != NONE) task.needed.at[i] = recent[task.slot.needs.at[i] % RECENT];
                }
                if (is_due) task.value = value_of(p, task.slot, alpha, begun, task.needed);
                recent[(start + local) % RECENT] = task.value;
            }
            barrier();
        }
        if (start + local < p.end) {
            *place_of(p, start + local, column) = task.value;
            store_x(p, task.slot.row, column, task.value);
        }
        barrier();
    }
}
