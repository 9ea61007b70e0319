// inverse = (A + shift I)⁻¹, by eliminating in [A + shift I, I]. Each thread reads and writes one column of that, and
// sees the pivot's column in shared memory.

// With the pivot already swapped into its place.
DEVICE Num *multipliers() { return shared<Num>(); }
DEVICE u32 &chosen() { return *reinterpret_cast<u32 *>(multipliers() + LARGEST_INVERSE); }

DEVICE Words &place(const Params &p, u32 row, u32 column) { return p.work[2 * u32(p.n) * row + column]; }

DEVICE void choose(const Params &p, u32 k) {
    u32 best = k;
    Real greatest = 0;
    for (u32 row = 0; row < p.n; row++) {
        const Num value = from_words(place(p, row, k));
        multipliers()[row] = value;
        if (row >= k && magnitude(value) > greatest) best = row, greatest = magnitude(value);
    }
    // Swapped within shared memory, a complex number would pass through scratch memory on AMD.
    multipliers()[best] = from_words(place(p, k, k));
    multipliers()[k] = from_words(place(p, best, k));
    chosen() = best;
}

DEVICE void eliminate(const Params &p, u32 k, u32 column) {
    const Num top = from_words(place(p, chosen(), column));
    place(p, chosen(), column) = to_words(from_words(place(p, k, column)));
    Num ratio = {};
    if (!is_zero(top)) {
        ratio = divide(top, multipliers()[k]);
        ROLLED for (u32 row = 0; row < p.n; row++) {
            Words &own = place(p, row, column);
            own = to_words(multiply_add(-multipliers()[row], ratio, from_words(own)));
        }
    }
    place(p, k, column) = to_words(ratio);
}

KERNEL run(const Params p) {
    const u32 local = local_index(), n = p.n;
    const bool is_due = local < 2 * n;
    ROLLED for (u32 row = 0; row < n && is_due; row++) {
        Num value = local == row ? read_factor(p.shift, 0) : from_real(local == n + row);
        const u32 entry = find(p.offsets, p.columns, row, local);
        if (entry != NONE) value = value + from_words(p.values[entry]);
        place(p, row, local) = to_words(value);
    }
    ROLLED for (u32 k = 0; k < n; k++) {
        if (local == k) choose(p, k);
        barrier();
        if (local > k && is_due) eliminate(p, k, local);
        barrier();
    }
    ROLLED for (u32 row = 0; row < n && local >= n && is_due; row++) {
        p.inverse[row * n + local - n] = place(p, row, local);
    }
}
