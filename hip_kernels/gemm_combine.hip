// D = epilogue(sum of the terms, in order). One thread writes one element, or one aligned run of four.

struct Params {
    Grid grid;
    Epilogue e;
    Matrix terms;
    Sizes sizes;
    u64 parts;
};

#ifdef QUADS
constexpr int RUN = 4;
#else
constexpr int RUN = 1;
#endif

KERNEL run(const Params p) {
    const u64 m = p.sizes.m, n = p.sizes.n, index = p.grid.item() * RUN, entry = index / (m * n), row = index / n % m, col = index % n;
    if (entry >= p.sizes.results) return;
    Quad sums = {};
    ROLLED for (u64 part = 0; part < p.parts; part++) {
        UNROLLED for (int j = 0; j < RUN; j++) {
            const Num term = read_any(p.terms, part * p.sizes.results + entry, row, col + j);
            // Adding the first term to zero would lose the sign of -0.
            sums.at[j] = part == 0 ? term : sums.at[j] + term;
        }
    }
    Output output(p.e, p.sizes, entry);
    RUN == 4 ? output.store_quad(row, col, sums) : output.store_one(row, col, sums.at[0]);
}
