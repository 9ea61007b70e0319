// Softmax, RMS norm or argmax of each row; src/op/family/rowwise.rs has the passes.
//
// A team takes one part of a row, and each member keeps HELD quads of it in registers. The team joins its members'
// summaries as a fixed tree. Its first member then writes that summary, or each writes the results of its own quads.
// The formula's file gives `Summary`, `PADDING`, `no_summary`, `with_peak`, `with_sum`, `join`, `settled` and `finish`.

// A quad past the row's end is loaded from its last one, so that no branch keeps one load waiting for another.
DEVICE u32 within(u32 col, u32 n) { return least(col, (n - 1) & ~3u); }

// By masks, since a compiler that saw a choice would split the load.
DEVICE Quad padded(Quad values, u32 col, u32 n) {
    UNROLLED for (u32 i = 0; i < 4; i++) {
        const u32 kept = int(col + i - n) >> 31;
        values.at[i] = bit_cast<float>(((bit_cast<u32>(values.at[i]) ^ PADDING) & kept) ^ PADDING);
    }
    return values;
}

KERNEL run(const Params p) {
    // A launch has fewer than 2^31 jobs, and 64-bit division is slow.
    const u32 team = p.team, jobs = p.jobs, parts = p.parts, m = p.m, n = p.n, local = local_index();
    const u32 own = u32(p.grid.group_index()) * (GROUP / team) + local / team, member = local % team;
    // Teams past the end only keep the barriers company.
    const u32 job = least(own, jobs - 1), entry = job / parts / m, row = job / parts % m, part = job % parts;
    const auto col = [&](u32 j) INLINED { return 4 * ((part * HELD + j) * team + member); };
    Quad x[HELD] = {}, weights[HELD] = {};
    if (p.reads_x) {
        UNROLLED for (int j = 0; j < HELD; j++) x[j] = load_quad<X_TYPE, X_WIDE>(p.x, entry, row, within(col(j), n), n);
    }
#ifdef WEIGHT_TYPE
    // These arrive while the summaries are joined.
    if (!p.found.start) {
        UNROLLED for (int j = 0; j < HELD; j++) {
            weights[j] = load_quad<WEIGHT_TYPE, WEIGHT_WIDE>(p.weight, entry, row, within(col(j), n), n);
        }
    }
#endif
    UNROLLED for (int j = 0; j < HELD; j++) x[j] = padded(x[j], col(j), n);
    Summary summary = no_summary(p);
    if (!p.given.start) {
        UNROLLED for (int j = 0; j < HELD; j++) summary = with_peak(p, summary, x[j], col(j));
        UNROLLED for (int j = 0; j < HELD; j++) {
            if (col(j) < n) summary = with_sum(summary, x[j]);
        }
    } else {
        const u32 i = (p.found.start ? part * team : 0) + member;
        if (i < p.summaries) summary = *p.given.at<Summary>(entry, row, i);
    }
    summary = join_team(summary, team, [](Summary a, Summary b) INLINED { return join(a, b); });
    if (member == 0) shared<Summary>()[local] = settled(p, summary);
    barrier();
    if (own >= jobs) return;
    if (p.found.start) {
        if (member == 0) *p.found.at<Summary>(entry, row, part) = summary;
        return;
    }
    summary = shared<Summary>()[local - member];
    UNROLLED for (int j = 0; j < HELD; j++) {
        if (col(j) < n) finish(p, summary, x[j], weights[j], entry, row, col(j));
    }
}
