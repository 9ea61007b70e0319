// One slot of a triangular solve, for one column; src/backend/sparse.rs has the formula.
//
// A value is its own ready flag: its word of `work` holds NONE until the one thread that owns it
// stores it. Relaxed atomics then suffice, with no fence between workgroups.

struct Params {
    Grid grid;
    Matrix x, b;
    Factor alpha;
    u32 *work;
    const Pack<u32, 4> *needs;
    const u32 *rows;
    const Pack<float, 4> *weights;
    const float *diagonal;
#ifdef WAITING
    u32 *stalled;
#endif
    u64 in_place, slots, columns;
    // Slots or steps to take; the waiting pass has its poll budget in `end`.
    u64 first, end;
};

constexpr u32 NONE = 0xffffffff, TICKET = 0, GAVE_UP = 1, CONTROL_WORDS = 32;

DEVICE u32 *word_of(const Params &p, u32 slot, u32 column) { return p.work + CONTROL_WORDS + slot * p.columns + column; }

// Everything about a slot that does not depend on other slots, loaded before any waiting.
struct Task {
    u32 slot, column, row;
    Pack<u32, 4> needs, seen;
    Pack<float, 4> weights;
    float diagonal, rhs;

    DEVICE Task(const Params &p, u32 slot, u32 column)
        : slot(slot), column(column), row(p.rows[slot]), needs(p.needs[slot]), weights(p.weights[slot]),
          diagonal(p.diagonal[slot]), rhs(0) {
        if (row != NONE) rhs = *(p.in_place ? p.x.at<float>(0, row, column) : p.b.at<float>(0, row, column)) * read_factor(p.alpha, 0);
        // An absent need counts as a finished zero.
        UNROLLED for (int i = 0; i < 4; i++) seen.at[i] = needs.at[i] == NONE ? 0 : NONE;
    }

    // Looks once at each need that has not been seen yet, and says whether all have been.
    DEVICE bool poll(const Params &p) {
        UNROLLED for (int i = 0; i < 4; i++) {
            if (seen.at[i] == NONE) seen.at[i] = atomic_load(word_of(p, needs.at[i], column));
        }
        return seen.at[0] != NONE && seen.at[1] != NONE && seen.at[2] != NONE && seen.at[3] != NONE;
    }

    // The explicit multiply-adds and fixed order make every pass give the same bits.
    DEVICE void finish(const Params &p) const {
        float sum = rhs;
        UNROLLED for (int i = 0; i < 4; i++) sum = multiply_add(weights.at[i], bit_cast<float>(seen.at[i]), sum);
        const u32 bits = least(bit_cast<u32>(sum / diagonal), NONE - 1);
        atomic_store(word_of(p, slot, column), bits);
        if (row != NONE) *p.x.at<u32>(0, row, column) = bits;
    }
};

// For a slot whose needs are known to be finished.
DEVICE void solve_slot(const Params &p, u32 slot, u32 column) {
    Task task(p, slot, column);
    task.poll(p);
    task.finish(p);
}
