// One slot of a triangular solve, for one column; src/backend/trsm.rs has the formula.
//
// A value is its own ready flag: each of its parts has every bit set until the one thread that owns it
// stores it. Relaxed atomics then suffice, with no fence between workgroups.

// The bits of a whole value.
constexpr int PARTS = sizeof(Num) / sizeof(Real);
typedef Pack<Part, PARTS> Value;
typedef Pack<Value, 4> Four;

struct Params {
    Grid grid;
    Matrix x, b;
    Factor alpha;
    Value *work;
    const Pack<u32, 4> *needs;
    const u32 *rows;
    const Four *weights;
    const Value *diagonal;
#ifdef WAITING
    u32 *stalled;
#endif
    u64 in_place, rescue, slots, columns;
    // The slots to take; the waiting pass has its poll budget in `end`.
    u64 first, end;
};

// Places in `work`, counted in values.
constexpr u32 TICKET = 0, GAVE_UP = 1, CONTROL = 128 / sizeof(Num);

struct Slot {
    u32 row;
    Pack<u32, 4> needs;
    Four weights;
    Value diagonal;
};

DEVICE Value *place_of(const Params &p, u32 slot, u32 column) {
    return p.work + CONTROL + (slot * u32(p.columns) + column);
}

DEVICE Slot load_slot(const Params &p, u32 slot) {
    return {p.rows[slot], p.needs[slot], p.weights[slot], p.diagonal[slot]};
}

DEVICE Value load_rhs(const Params &p, u32 row, u32 column, Num alpha) {
    if (row == NONE || is_zero(alpha)) return {};
    return *(p.in_place ? p.x.at<Value>(0, row, column) : p.b.at<Value>(0, row, column));
}

DEVICE Value unset() {
    Value value;
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = ~Part(0);
    return value;
}

DEVICE bool is_computed(const Value &value) { return value.at[0] != ~Part(0) && value.at[PARTS - 1] != ~Part(0); }

// `zero` is 0, which only the sum shows. That keeps a compiler from doing part of this ahead of every wait.
DEVICE Num unbounded_value(const Slot &slot, Num alpha, Num rhs, const Four &needed, Part zero) {
    const auto late = [&](Value value) INLINED {
        UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] ^= zero;
        return unbound(bit_cast<Num>(value));
    };
    Unbounded sum = product(late(bit_cast<Value>(alpha)), late(bit_cast<Value>(rhs)));
    Four weights = slot.weights, values = needed;
    // Registers cannot be indexed, so each trip takes the first and moves the others up.
    ROLLED for (int i = 0; i < 4; i++) {
        sum = product_add(late(weights.at[0]), late(values.at[0]), sum);
        UNROLLED for (int j = 0; j < 3; j++) weights.at[j] = weights.at[j + 1], values.at[j] = values.at[j + 1];
    }
    return bound(quotient(sum, late(slot.diagonal)));
}

DEVICE Value as_computed(Num result) {
    Value value = bit_cast<Value>(result);
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = least(value.at[i], ~Part(1));
    return value;
}

// A slot's value by plain arithmetic, and whether that is sure to be right.
struct Attempt {
    Num rhs, sum;
    Value value;
    bool is_sure;
};

// The explicit multiply-adds and fixed order make every pass give the same bits. An absent need is zero.
DEVICE Attempt attempt_at(const Params &p, const Slot &slot, Num alpha, Value given, const Four &needed) {
    const Num rhs = conjugated(bit_cast<Num>(given), p.b.conj), diagonal = bit_cast<Num>(slot.diagonal);
    Num sum = alpha * rhs;
    UNROLLED for (int i = 0; i < 4; i++) {
        sum = multiply_add(bit_cast<Num>(slot.weights.at[i]), bit_cast<Num>(needed.at[i]), sum);
    }
    const Num result = plain_quotient(sum, diagonal);
    return {rhs, sum, as_computed(result), is_ordinary(sum) && divides_plainly(sum, diagonal, result)};
}

// The value, after an attempt that was not sure.
DEVICE Value settled(const Params &p, const Slot &slot, Num alpha, const Attempt &attempt, const Four &needed) {
    Part any = 0;
    UNROLLED for (int i = 0; i < 4 * PARTS; i++) any |= needed.at[i / PARTS].at[i % PARTS];
    // With nothing but zeros in it, the sum was right.
    if (any << 1 == 0 && is_zero(attempt.rhs)) return attempt.value;
    const Part zero = bit_cast<Value>(attempt.sum).at[0] & p.in_place >> 1;
    return as_computed(unbounded_value(slot, alpha, attempt.rhs, needed, zero));
}

DEVICE Value value_of(const Params &p, const Slot &slot, Num alpha, Value given, const Four &needed) {
    const Attempt attempt = attempt_at(p, slot, alpha, given, needed);
    return attempt.is_sure ? attempt.value : settled(p, slot, alpha, attempt, needed);
}

DEVICE void store_x(const Params &p, u32 row, u32 column, const Value &value) {
    if (row != NONE) *p.x.at<Value>(0, row, column) = value;
}
