// Solves a run of steps with a barrier after each, so nothing waits on another workgroup. One
// workgroup writes one column. As a rescue, it does only what the waiting pass left undone.

KERNEL run(const Params p) {
    const u64 column = p.grid.group_index();
    if (column >= p.columns || (RESCUE && p.work[GAVE_UP] == NONE)) return;
    for (u64 step = p.first; step < p.end; step++) {
        const u32 slot = p.rows[p.slots + step] + local_index();
        if (slot < p.rows[p.slots + step + 1] && !(RESCUE && atomic_load(word_of(p, slot, column)) != NONE)) {
            solve_slot(p, slot, column);
        }
        barrier();
    }
}
