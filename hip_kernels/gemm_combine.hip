// D = epilogue(sum of the terms, in order). One thread writes one element, or one aligned run of four.

#ifdef QUADS
constexpr int RUN = 4;
#else
constexpr int RUN = 1;
#endif

// The loads that a thread has in flight.
constexpr int AT_ONCE = 8;

KERNEL run(const Params p) {
    follow_last_launch();
    const auto [entry, row, col] = Place(p, p.grid.item() * RUN);
    if (entry >= p.results) return;
    Quad sums = {};
    if constexpr (!ADDS) {
        UNROLLED for (int j = 0; j < RUN; j++) {
            if (p.parts > 0) sums.at[j] = read_any(p.terms, entry, row, col + j);
        }
    } else {
        const Num *at = p.terms.at<Num>(entry, row, col);
        ROLLED for (int left = p.parts; left > 0; left -= AT_ONCE) {
            Pack<Num, RUN> terms[AT_ONCE];
            UNROLLED for (int i = 0; i < AT_ONCE; i++, at += p.results * p.terms.batch) {
                if (i < left) terms[i] = load<Num, RUN>(at);
            }
            UNROLLED for (int i = 0; i < AT_ONCE; i++) {
                UNROLLED for (int j = 0; j < RUN; j++) {
                    // Adding the first term to zero would lose the sign of -0.
                    if (i < left) sums.at[j] = i == 0 && left == p.parts ? terms[0].at[j] : sums.at[j] + terms[i].at[j];
                }
            }
        }
    }
    Output output(p, entry);
    RUN == 4 ? output.store_quad(row, col, sums) : output.store_one(row, col, sums.at[0]);
}
