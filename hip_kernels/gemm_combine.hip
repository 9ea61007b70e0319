// D = epilogue(sum of the terms, in order). One thread writes one element, or one aligned run of four.

#ifdef QUADS
constexpr int RUN = 4;
#else
constexpr int RUN = 1;
#endif

KERNEL run(const Params p) {
    const auto [entry, row, col] = Place(p, p.grid.item() * RUN);
    if (entry >= p.results) return;
    Quad sums = {};
    // Adding the first term to zero would lose the sign of -0. Only it can be of a narrow type.
    UNROLLED for (int j = 0; j < RUN; j++) {
        if (p.parts > 0) sums.at[j] = read_any(p.terms, entry, row, col + j);
    }
    _Pragma("unroll 4") for (u64 part = 1; part < p.parts; part++) {
        UNROLLED for (int j = 0; j < RUN; j++) sums.at[j] =
            sums.at[j] + read_wide(p.terms, part * p.results + entry, row, col + j);
    }
    Output output(p, entry);
    RUN == 4 ? output.store_quad(row, col, sums) : output.store_one(row, col, sums.at[0]);
}
