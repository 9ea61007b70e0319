// The epilogue as finish.hip gets it after the pipeline, whose sums leave it half of a lane's registers. The compiler
// would otherwise keep a running address for every term in every type, and spill.

struct LeanOutput : Output {
    DEVICE LeanOutput(const Params &p, u64 entry) : Output(p, entry) {}

    DEVICE void store_quad(u64 row, u64 col, Quad sums) { Output::store_quad(opaque(row), opaque(col), sums); }
};
#define Output LeanOutput
