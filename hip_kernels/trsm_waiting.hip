// Solves every slot in one launch, in chunks that follow the levels. One thread writes one slot of one column at a
// time.

KERNEL run(const Params p) {
    follow_last_launch();
    const u32 columns = p.columns, items = p.slots * columns, budget = p.end;
    const Num alpha = read_factor(p.alpha, 0);
    u32 polls = 0;
    for (bool is_first = true;; is_first = false) {
        const u32 chunk = announce(draw(p), is_first);
        if (chunk >= div_ceil(items, GROUP)) return;
        const u32 item = chunk * GROUP + local_index(), column = item % columns;
        const Slot slot = load_slot(p, least(item, items - 1) / columns);
        bool is_due = item < items;
        const Start start = start_of(p, slot, alpha, load_rhs(p, is_due ? slot.row : NONE, column, alpha));
        Four needed = awaited(slot);
        Words value = {};
        do {
            UNROLLED for (int i = 0; i < 4; i++) {
                if (is_due & !is_computed(needed.at[i])) needed.at[i] = look(place_of(p, slot.needs.at[i], column));
            }
            if (is_due & has_all(needed)) {
                // Others wait for this value, so a sure one goes out before any branch is joined again.
                const Attempt attempt = attempt_at(slot, start, needed);
                Words *const place = p.work + CONTROL + item;
                value = attempt.value;
                if (attempt.is_sure) publish(place, value);
                if (!attempt.is_sure) publish(place, value = settled(p, slot, alpha, start, attempt, needed));
                is_due = false;
            }
            polls++;
        } while (!wave_all(!is_due) && polls <= budget);
        if (item < items && !is_due) store_x(p, slot.row, column, value);
        if (polls > budget && local_index() % WAVE == 0) give_up(p);
        barrier();
    }
}
