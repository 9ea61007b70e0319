// Puts a matrix's values in slot order, and finds the first zero pivot. One thread writes one slot.

struct Params {
    Grid grid;
    Pack<float, 4> *weights;
    float *diagonal;
    u32 *first_zero;
    const float *values;
    const Pack<u32, 4> *weight_sources;
    const u32 *diagonal_sources, *rows;
    u64 slots;
};

constexpr u32 NONE = 0xffffffff, ONE = 0xfffffffe;

DEVICE float fetch(const Params &p, u32 source, float sign) { return source >= ONE ? source == ONE : sign * p.values[source]; }

KERNEL run(const Params p) {
    const u64 slot = p.grid.item();
    if (slot >= p.slots) return;
    const Pack<u32, 4> sources = p.weight_sources[slot];
    Pack<float, 4> weights;
    UNROLLED for (int i = 0; i < 4; i++) weights.at[i] = fetch(p, sources.at[i], -1);
    p.weights[slot] = weights;
    const float pivot = p.diagonal[slot] = fetch(p, p.diagonal_sources[slot], 1);
    if (pivot == 0) atomic_min(p.first_zero, p.rows[slot]);
}
