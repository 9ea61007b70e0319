// Writes the route of the strips; src/op/family/route.rs describes it. One thread writes one position.

KERNEL run(const Params p) {
    const u64 position = p.grid.item();
    if (position >= p.slots) return;
    const u64 slot = p.order[position];
    const u32 within = u32(position) % u32(p.strip);
    u32 distances = 0, count = 0, crossing = 0;
    UNROLLED for (int i = 0; i < 4; i++) {
        if (p.needs[4 * slot + i] == NONE) continue;
        const u32 distance = position - p.positions[p.needs[4 * slot + i]];
        distances |= distance <= least(within, GROUP - 1) ? distance << 8 * i : 0;
        count++, crossing += distance > within ? 1 + (distance % u32(p.strip) != 0) : 0;
    }
    p.rows[2 * (p.slots + position)] = slot;
    p.rows[2 * (p.slots + position) + 1] = distances;
    if (local_index() == 0 && within > 0 && p.rows[p.slots + slot] == p.rows[p.slots + p.order[position - GROUP]])
        atomic_add(p.tallies + CROWDED, 1);
    if (u32(position) % SAMPLED == 0) atomic_add(p.tallies + NEEDS, count), atomic_add(p.tallies + CROSSING, crossing);
}
