// D = epilogue(A) for an A in a block format. One thread writes one element, or one aligned run of four.

#ifdef QUADS
constexpr int RUN = 4;
#else
constexpr int RUN = 1;
#endif

KERNEL run(const Params p) {
    const auto [entry, row, col] = Place(p, p.grid.item() * RUN);
    if (entry >= p.results) return;
    const auto a = INPUT_A;
    Quad values = {};
    UNROLLED for (int j = 0; j < RUN; j++) {
        const Term term = a.term(entry, row, col + j);
        values.at[j] = is_usual(term.scale) && !p.a_tensor_scale.start
                           ? term.value * term.scale
                           : scaled(term.value, unbound(term.scale), a.row_factor(entry, row));
    }
    Output output(p, entry);
    RUN == 4 ? output.store_quad(row, col, values) : output.store_one(row, col, values.at[0]);
}
