// Solves every slot in one launch. One thread writes one slot of one column at a time.
//
// Workgroups draw chunks from a ticket, so whatever a slot needs has been drawn by a workgroup that
// has started. Nothing promises that it advances, so the wait is bounded: whoever runs out of polls
// marks the solve and leaves, and the rescue passes finish it. `p.end` is that budget. There are fewer than 2^31 items.

DEVICE Words look(const Words *place) {
    Words value;
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = atomic_load(place->at + i);
    return value;
}

DEVICE void publish(Words *place, const Words &value) {
    UNROLLED for (int i = 0; i < PARTS; i++) atomic_store(place->at + i, value.at[i]);
}

KERNEL run(const Params p) {
    u32 *const drawn = shared<u32>(), *const leaving = drawn + 1;
    const u32 local = local_index(), columns = p.columns, budget = p.end;
    const u32 items = p.slots * columns, chunks = div_ceil(items, GROUP);
    const Num alpha = read_factor(p.alpha, 0);
    // A word for each wave.
    if (local < THREADS / WAVE) leaving[local] = 0;
    barrier();
    for (u32 polls = 0;;) {
        if (local == 0) {
            u32 anyone = 0;
            UNROLLED for (int wave = 0; wave < THREADS / WAVE; wave++) anyone |= leaving[wave];
            // The ticket starts with every bit set, like the rest of `work`.
            *drawn = anyone ? NONE : atomic_add(reinterpret_cast<u32 *>(p.work + TICKET), 1) + 1;
        }
        barrier();
        const u32 chunk = *drawn;
        if (chunk >= chunks) return;
        const u32 item = chunk * GROUP + local, column = item % columns;
        bool done = item >= items;
        const Slot slot = load_slot(p, least(item, items - 1) / columns);
        const Words rhs = load_rhs(p, done ? NONE : slot.row, column, alpha);
        Four needed;
        UNROLLED for (int i = 0; i < 4; i++) needed.at[i] = slot.needs.at[i] == NONE ? Words{} : unset();
        // A wave leaves this loop as one. Its lanes run in lockstep, so a lane that left alone would be
        // parked, with its store still to come, until a neighbour that waits for that store had left too.
        do {
            if (!done) {
                UNROLLED for (int i = 0; i < 4; i++) {
                    if (!is_computed(needed.at[i])) needed.at[i] = look(place_of(p, slot.needs.at[i], column));
                }
                done = true;
                UNROLLED for (int i = 0; i < 4; i++) done &= is_computed(needed.at[i]);
                if (done) {
                    // Others wait for this value, so a sure one goes out before any branch is joined again.
                    const Attempt attempt = attempt_at(p, slot, alpha, rhs, needed);
                    Words value = attempt.value;
                    if (attempt.is_sure) publish(p.work + CONTROL + item, value);
                    if (!attempt.is_sure)
                        publish(p.work + CONTROL + item, value = settled(p, slot, alpha, attempt, needed));
                    store_x(p, slot.row, column, value);
                }
            }
            polls++;
        } while (!wave_all(done) && polls <= budget);
        if (polls > budget && local % WAVE == 0) {
            publish(p.work + GAVE_UP, {});
            atomic_store(p.stalled, 1u);
            leaving[local / WAVE] = 1;
        }
        barrier();
    }
}
