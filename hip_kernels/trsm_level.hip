// Solves one level of independent slots. One thread writes one slot of one column.

KERNEL run(const Params p) {
    const u64 item = p.grid.item(), slot = p.first + item / p.columns;
    if (slot < p.end) solve_slot(p, slot, item % p.columns);
}
