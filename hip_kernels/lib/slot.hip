// One slot of a triangular solve, for one column; src/op/family/solve.rs has the formula.
//
// A value is its own ready flag: each of its parts has every bit set until the one thread that owns it
// stores it. Relaxed atomics then suffice, with no fence between workgroups.

typedef Pack<Words, 4> Four;

// Places in `work`, counted in values.
constexpr u32 TICKET = 0, GAVE_UP = 1, CONTROL = CONTROL_BYTES / sizeof(Num);

struct Slot {
    u32 row;
    Pack<u32, 4> needs;
    Four weights;
    Words diagonal;
};

DEVICE Words *place_of(const Params &p, u32 slot, u32 column) {
    return p.work + CONTROL + (slot * u32(p.columns) + column);
}

DEVICE Slot load_slot(const Params &p, u32 slot) {
    return {p.rows[slot], p.needs[slot], reinterpret_cast<const Four *>(p.weights)[slot], p.diagonal[slot]};
}

DEVICE Words load_rhs(const Params &p, u32 row, u32 column, Num alpha) {
    if (row == NONE || is_zero(alpha)) return {};
    return *(p.in_place ? p.x.at<Words>(0, row, column) : p.b.at<Words>(0, row, column));
}

DEVICE Words unset() {
    Words value;
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = ~Part(0);
    return value;
}

DEVICE bool is_computed(const Words &value) { return value.at[0] != ~Part(0) && value.at[PARTS - 1] != ~Part(0); }

// `zero` is 0, which only the sum shows. That keeps a compiler from doing part of this ahead of every wait.
DEVICE Num unbounded_value(const Slot &slot, Num alpha, Num rhs, const Four &needed, Part zero) {
    const auto late = [&](Words value) INLINED {
        UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] ^= zero;
        return unbound(bit_cast<Num>(value));
    };
    Unbounded sum = product(late(bit_cast<Words>(alpha)), late(bit_cast<Words>(rhs)));
    Four weights = slot.weights, values = needed;
    // Registers cannot be indexed, so each trip takes the first and moves the others up.
    ROLLED for (int i = 0; i < 4; i++) {
        sum = product_add(late(weights.at[0]), late(values.at[0]), sum);
        UNROLLED for (int j = 0; j < 3; j++) weights.at[j] = weights.at[j + 1], values.at[j] = values.at[j + 1];
    }
    return bound(quotient(sum, late(slot.diagonal)));
}

DEVICE Words as_computed(Num result) {
    Words value = bit_cast<Words>(result);
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = least(value.at[i], ~Part(1));
    return value;
}

// A slot's value by plain arithmetic, and whether that is sure to be right.
struct Attempt {
    Num rhs, sum;
    Words value;
    bool is_sure;
};

// The explicit multiply-adds and fixed order make every pass give the same bits. An absent need is zero.
DEVICE Attempt attempt_at(const Params &p, const Slot &slot, Num alpha, Words given, const Four &needed) {
    const Num rhs = conjugated(bit_cast<Num>(given), p.b.conj), diagonal = bit_cast<Num>(slot.diagonal);
    Num sum = alpha * rhs;
    UNROLLED for (int i = 0; i < 4; i++) {
        sum = multiply_add(bit_cast<Num>(slot.weights.at[i]), bit_cast<Num>(needed.at[i]), sum);
    }
    const Num result = plain_quotient(sum, diagonal);
    return {rhs, sum, as_computed(result), is_ordinary(sum) && divides_plainly(sum, diagonal, result)};
}

// The value, after an attempt that was not sure.
DEVICE Words settled(const Params &p, const Slot &slot, Num alpha, const Attempt &attempt, const Four &needed) {
    Part any = 0;
    UNROLLED for (int i = 0; i < 4 * PARTS; i++) any |= needed.at[i / PARTS].at[i % PARTS];
    // With nothing but zeros in it, the sum was right.
    if (any << 1 == 0 && is_zero(attempt.rhs)) return attempt.value;
    const Part zero = bit_cast<Words>(attempt.sum).at[0] & p.in_place >> 1;
    return as_computed(unbounded_value(slot, alpha, attempt.rhs, needed, zero));
}

DEVICE Words value_of(const Params &p, const Slot &slot, Num alpha, Words given, const Four &needed) {
    const Attempt attempt = attempt_at(p, slot, alpha, given, needed);
    return attempt.is_sure ? attempt.value : settled(p, slot, alpha, attempt, needed);
}

DEVICE void store_x(const Params &p, u32 row, u32 column, const Words &value) {
    if (row != NONE) *p.x.at<Words>(0, row, column) = value;
}
