// Solves every slot in one launch, strip by strip; src/op/family/route.rs has their order. A workgroup takes its strip
// in chunks, and one thread writes one slot of each.
//
// A need that was computed a moment ago is polled for in shared memory, which holds the last chunk's values and this
// one's, and is cleared for the next. All else is loaded some chunks before it is due.

constexpr u32 RECENT = 3 * GROUP;

// For a place below twice the length.
DEVICE u32 wrapped(u32 place) { return least(place, place - RECENT); }

DEVICE Words *recent() { return reinterpret_cast<Words *>(shared<Crew>() + 1); }

DEVICE Words look_near(u32 place) {
    Words value;
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = shared_load(recent()[place].at + i);
    return value;
}

DEVICE void publish_near(u32 place, const Words &value) {
    UNROLLED for (int i = 0; i < PARTS; i++) shared_store(recent()[place].at + i, value.at[i]);
}

struct alignas(8) Stop {
    u32 own, distances;
};

DEVICE Stop stop_at(const Params &p, u32 position) {
    return reinterpret_cast<const Stop *>(p.rows)[p.slots + least<u32>(position, p.slots - 1)];
}

DEVICE u32 distance_of(Stop stop, int i) { return (stop.distances >> 8 * i) % 256; }

// The needs that are further away, which are zero for the others.
DEVICE Four far_needs(Stop stop, const Slot &slot) {
    Four needed = awaited(slot);
    UNROLLED for (int i = 0; i < 4; i++) needed.at[i] = distance_of(stop, i) ? Words{} : needed.at[i];
    return needed;
}

KERNEL run(const Params p) {
    follow_last_launch();
    const u32 local = local_index(), slots = p.slots, strip = p.strip, columns = p.columns, budget = p.end;
    const Num alpha = read_factor(p.alpha, 0);
    u32 polls = 0;
    for (bool is_first = true;; is_first = false) {
        publish_near(local, unset());
        const u32 ticket = announce(draw(p), is_first);
        if (ticket >= div_ceil(slots, strip) * columns) return;
        const u32 column = ticket % columns, first = ticket / columns * strip, end = least(first + strip, slots);
        Stop stop = stop_at(p, first + local), next_stop = stop_at(p, first + GROUP + local);
        Stop later_stop = stop_at(p, first + 2 * GROUP + local);
        Slot slot = load_slot(p, stop.own), next_slot = load_slot(p, next_stop.own);
        Words rhs = load_rhs(p, slot.row, column, alpha);
        Four needed = far_needs(stop, slot);
        ROLLED for (u32 start = first, here = local; start < end; start += GROUP, here = wrapped(here + GROUP)) {
            Words value = unset();
            Four next_needed = far_needs(next_stop, next_slot);
            if (start + local >= end) needed = {}, value = {}, stop.distances = 0;
            look_again(p, slot, column, needed);
            look_again(p, next_slot, column, next_needed);
            const Words next_rhs = load_rhs(p, next_slot.row, column, alpha);
            const Slot later_slot = load_slot(p, later_stop.own);
            const Stop latest_stop = stop_at(p, start + 3 * GROUP + local);
            publish_near(wrapped(here + GROUP), unset());
            const Start begun = start_of(p, slot, alpha, rhs);
            u32 near[4];
            UNROLLED for (int i = 0; i < 4; i++) near[i] = wrapped(here + RECENT - distance_of(stop, i));
            bool has_far = wave_all(has_all(needed));
            Words *const own = place_of(p, stop.own, column);
            do {
                Four all;
                UNROLLED for (int i = 0; i < 4; i++) all.at[i] = look_near(near[i]);
                // `?:` would choose between two addresses, and AMD's compiler then keeps complex doubles in memory.
                UNROLLED for (int i = 0; i < 4; i++) {
                    if (near[i] == here) all.at[i] = needed.at[i];
                }
                if (!is_computed(value) & has_all(all)) {
                    value = value_of(p, slot, alpha, begun, all);
                    publish_near(here, value);
                    publish(own, value);
                }
                if (!has_far) {
                    look_again(p, slot, column, needed);
                    has_far = wave_all(has_all(needed));
                }
            } while ((++polls <= budget) & !wave_all(is_computed(value)));
            if (start + local < end && is_computed(value)) store_x(p, slot.row, column, value);
            if (polls > budget && local % WAVE == 0) give_up(p);
            barrier();
            stop = next_stop, next_stop = later_stop, later_stop = latest_stop;
            slot = next_slot, next_slot = later_slot, rhs = next_rhs, needed = next_needed;
        }
    }
}
