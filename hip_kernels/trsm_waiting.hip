// Solves every slot in one launch. One thread writes one slot of one column at a time.
//
// Workgroups draw chunks from a ticket, so whatever a slot needs has been drawn by a workgroup that
// has started. Nothing promises that it advances, so the wait is bounded: whoever runs out of polls
// marks the solve and leaves, and the rescue passes finish it. There are fewer than 2^31 items.

KERNEL run(const Params p) {
    u32 *const drawn = shared<u32>(), *const leaving = drawn + 1;
    const u32 local = local_index(), columns = p.columns, budget = p.end;
    const u32 items = p.slots * columns, chunks = div_ceil(items, GROUP);
    // A word for each wave.
    if (local < THREADS / WAVE) leaving[local] = 0;
    barrier();
    for (u32 polls = 0;;) {
        if (local == 0) {
            u32 anyone = 0;
            UNROLLED for (int wave = 0; wave < THREADS / WAVE; wave++) anyone |= leaving[wave];
            // The ticket starts at NONE, like the rest of `work`.
            *drawn = anyone ? NONE : atomic_add(p.work + TICKET, 1) + 1;
        }
        barrier();
        const u32 chunk = *drawn;
        if (chunk >= chunks) return;
        const u32 item = chunk * GROUP + local, own = least(item, items - 1);
        bool done = item >= items;
        Task task(p, own / columns, own % columns);
        // A wave leaves this loop as one. Its lanes run in lockstep, so a lane that left alone would be
        // parked, with its store still to come, until a neighbour that waits for that store had left too.
        do {
            if (!done && task.poll(p)) {
                task.finish(p);
                done = true;
            }
            polls++;
        } while (!wave_all(done) && polls <= budget);
        if (polls > budget && local % WAVE == 0) {
            atomic_store(p.work + GAVE_UP, 0);
            atomic_store(p.stalled, 1);
            leaving[local / WAVE] = 1;
        }
        barrier();
    }
}
