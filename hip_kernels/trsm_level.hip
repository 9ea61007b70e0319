// Solves one level of independent slots. One thread writes one slot of one column.

KERNEL run(const Params p) {
    follow_last_launch();
    const u32 item = p.grid.item(), own = p.first + item / u32(p.columns), column = item % u32(p.columns);
    if (own >= p.end) return;
    const Slot slot = load_slot(p, own);
    const Num alpha = read_factor(p.alpha, 0);
    Four needed = {};
    UNROLLED for (int i = 0; i < 4; i++) {
        if (slot.needs.at[i] != NONE) needed.at[i] = *place_of(p, slot.needs.at[i], column);
    }
    const Words value =
        value_of(p, slot, alpha, start_of(p, slot, alpha, load_rhs(p, slot.row, column, alpha)), needed);
    *place_of(p, own, column) = value;
    store_x(p, slot.row, column, value);
}
