// What the passes that poll share.
//
// Workgroups draw their work from a ticket, so whatever a slot needs has been drawn by a workgroup that
// has started. Nothing promises that it advances, so the wait is bounded: whoever runs out of polls
// marks the solve and leaves, and the rescue passes finish it. `p.end` is that budget. There are fewer than 2^31 items.
//
// A wave leaves a polling loop as one. Its lanes run in lockstep, so a lane that left alone would be
// parked, with its store still to come, until a neighbour that waits for that store had left too.

// The start of shared memory. A kernel's own comes after it.
struct Crew {
    u32 drawn, leaving, unused[14];
};

DEVICE Words look(const Words *place) {
    Words value;
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = atomic_load(place->at + i);
    return value;
}

DEVICE void publish(Words *place, const Words &value) {
    UNROLLED for (int i = 0; i < PARTS; i++) atomic_store(place->at + i, value.at[i]);
}

// Zero for an absent need, and otherwise not yet computed.
DEVICE Four awaited(const Slot &slot) {
    Four needed;
    UNROLLED for (int i = 0; i < 4; i++) needed.at[i] = slot.needs.at[i] == NONE ? Words{} : unset();
    return needed;
}

DEVICE bool has_all(const Four &needed) {
    bool all = true;
    UNROLLED for (int i = 0; i < 4; i++) all &= is_computed(needed.at[i]);
    return all;
}

DEVICE void look_again(const Params &p, const Slot &slot, u32 column, Four &needed) {
    UNROLLED for (int i = 0; i < 4; i++) {
        if (!is_computed(needed.at[i])) needed.at[i] = look(place_of(p, slot.needs.at[i], column));
    }
}

// The first thread gets the next ticket, less one: that starts with every bit set, like the rest of `work`.
DEVICE u32 draw(const Params &p) {
    return local_index() == 0 ? atomic_add(reinterpret_cast<u32 *>(p.work + TICKET), 1) : 0;
}

// Gives that ticket to all, or NONE once someone in this workgroup has given up. It is a barrier.
DEVICE u32 announce(u32 ticket, bool is_first) {
    Crew *const crew = shared<Crew>();
    if (local_index() == 0) {
        if (is_first) crew->leaving = 0;
        crew->drawn = crew->leaving ? NONE : ticket + 1;
    }
    barrier();
    return crew->drawn;
}

DEVICE void give_up(const Params &p) {
    publish(p.work + GAVE_UP, {});
    atomic_store(p.stalled, 1u);
    shared_store(&shared<Crew>()->leaving, 1u);
}
