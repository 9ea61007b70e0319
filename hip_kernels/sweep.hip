// Gives each segment a value from those of its terms; src/op/family/sweep.rs has the rules. One thread writes one
// segment at a time. In each round it looks for four of its terms, and takes them in once it has all four.

// What a term of the highest level counts in `sum`. Lower ones count less, rounded up.
constexpr u32 UNIT = 1 << 24;

struct Summary {
    u32 top, sum;
};

DEVICE u32 lowered(u32 sum, u32 levels) {
    const u32 shift = 2 * least(levels, 15u);
    return (sum + (1u << shift) - 1) >> shift;
}

DEVICE Summary take(const Params &p, Summary so_far, u32 value, bool is_row) {
    if (p.rule == COLOURS) return {so_far.top | (is_row ? (1u << value % 32) % MIRRORED : value), 0};
    const u32 level = value + (is_row || p.rule == SLOT_LEVELS), top = most(so_far.top, level);
    return {top, lowered(so_far.sum, top - so_far.top) + lowered(UNIT, top - level)};
}

DEVICE u32 result(const Params &p, Summary all, bool is_root) {
    if (p.rule == COLOURS && is_root) return count_ones(all.top & ~(all.top + 1));
    return all.top + (p.rule == SLOT_LEVELS ? (all.sum > 4 * UNIT) + (all.sum > 16 * UNIT) : 0);
}

KERNEL run(const Params p) {
    // The values of this chunk's segments.
    u32 *const recent = shared<u32>(), *const unfinished = recent + GROUP, *const news = unfinished + 1;
    const u32 local = local_index(), segments = p.segments, budget = p.budget;
    const auto uniform_news = [&]() INLINED {
        barrier();
        const u32 value = *news;
        barrier();
        return value;
    };
    u32 rounds = 0, highest = 0;
    for (;;) {
        if (local == 0) {
            *news = atomic_load(p.control + RESUME) == NONE ? atomic_add(p.control + TICKET, 1) : NONE;
            shared_store(unfinished, GROUP);
        }
        const u32 chunk = uniform_news();
        if (chunk >= div_ceil(segments, GROUP)) break;
        const u32 item = least(chunk * GROUP + local, segments - 1), known = atomic_load(p.found + item);
        const Segment segment = segment_at(p, item);
        bool is_due = chunk * GROUP + local == item && known == NONE, is_open, are_rows[4] = {};
        shared_store(recent + local, known);
        if (!is_due) atomic_add(unfinished, NONE);
        u32 left = segment.end - segment.begin, needs[4] = {}, values[4] = {};
        const auto has_all = [&]() INLINED {
            return (values[0] != NONE) & (values[1] != NONE) & (values[2] != NONE) & (values[3] != NONE);
        };
        Summary summary = {};
        // Finding a segment is a search.
        for (rounds += 32;; rounds++) {
            if (local == 0) *news = shared_load(unfinished);
            is_open = uniform_news() != 0;
            if (!is_open || rounds >= budget) break;
            if (!is_due) continue;
            if (has_all()) {
                // Only the first four may be fewer.
                const u32 count = least(left, (left - 1) % 4 + 1);
                UNROLLED for (u32 i = 0; i < 4; i++) {
                    needs[i] = NONE;
                    if (i >= count) continue;
                    const Term term = term_at(p, segment, segment.end - left + i);
                    needs[i] = term.item, are_rows[i] = term.source != ONE, values[i] = NONE;
                }
                left -= count;
            }
            UNROLLED for (int i = 0; i < 4; i++) {
                if (values[i] != NONE) continue;
                values[i] = needs[i] >= chunk * GROUP ? shared_load(recent + needs[i] % GROUP)
                                                      : atomic_load(p.found + needs[i]);
            }
            if (!has_all()) continue;
            UNROLLED for (int i = 0; i < 4; i++) {
                if (needs[i] != NONE) summary = take(p, summary, values[i], are_rows[i]);
            }
            if (left > 0) continue;
            const u32 value = result(p, summary, segment.later == 0);
            shared_store(recent + local, value);
            atomic_store(p.found + item, value);
            if (segment.later == 0) p.by_row[segment.row] = value, highest = most(highest, value);
            atomic_add(unfinished, NONE);
            is_due = false;
        }
        if (is_open || rounds >= budget) {
            atomic_min(p.control + RESUME, chunk + !is_open);
            break;
        }
    }
    if (highest > atomic_load(p.control + HIGHEST)) atomic_max(p.control + HIGHEST, highest);
}
