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

// The remainder mends the reciprocal's rounding, so an exact quotient comes out exact.
DEVICE Real quick_quotient(Real sum, Real diagonal, Real reciprocal) {
    const Real near = sum * reciprocal;
    return multiply_add(multiply_add(-near, diagonal, sum), reciprocal, near);
}
DEVICE Complex<Real> quick_quotient(Complex<Real> sum, Complex<Real> diagonal, Real) {
    return plain_quotient(sum, diagonal);
}

// Rounded in the same way, so that a power of two changes no other bit.
DEVICE UnboundedReal quick_quotient(UnboundedReal sum, UnboundedReal diagonal) {
    if (field_of(sum.mantissa) != BIAS || field_of(diagonal.mantissa) != BIAS) return quotient(sum, diagonal);
    const Real mantissa = quick_quotient(sum.mantissa, diagonal.mantissa, 1 / diagonal.mantissa);
    return normalised(mantissa, sum.exponent - diagonal.exponent);
}
DEVICE UnboundedComplex quick_quotient(UnboundedComplex sum, UnboundedComplex diagonal) {
    return quotient(sum, diagonal);
}

// What a slot's value starts from, found while its needs are still to come.
struct Start {
    Num rhs, sum;
    // Of a real diagonal. A division would be the longest step between one value and the next.
    Real reciprocal;
    // Plain arithmetic is right if the exponent's field of the whole sum is in this range. The quotient is ordinary
    // then.
    int least_field;
    u32 fields;
};

DEVICE Start start_of(const Params &p, const Slot &slot, Num alpha, Words given) {
    const Num rhs = conjugated(bit_cast<Num>(given), p.b.conj), diagonal = bit_cast<Num>(slot.diagonal);
    const int of_diagonal = field_of(magnitude(diagonal)) - BIAS;
    const int first = LEAST_ORDINARY_FIELD + most(of_diagonal, 0), end = 2 * BIAS - 4 + least(of_diagonal, 0);
    return {rhs, alpha * rhs, 1 / real_part(diagonal), first, u32(is_ordinary(diagonal) ? most(end - first, 0) : 0)};
}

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
    return bound(quick_quotient(sum, late(slot.diagonal)));
}

DEVICE Words as_computed(Num result) {
    Words value = bit_cast<Words>(result);
    UNROLLED for (int i = 0; i < PARTS; i++) value.at[i] = least(value.at[i], ~Part(1));
    return value;
}

// A slot's value by plain arithmetic, and whether that is sure to be right.
struct Attempt {
    Num sum;
    Words value;
    bool is_sure;
};

// The explicit multiply-adds and fixed order make every pass give the same bits. An absent need is zero.
DEVICE Attempt attempt_at(const Slot &slot, const Start &start, const Four &needed) {
    Num sum = start.sum;
    UNROLLED for (int i = 0; i < 4; i++) {
        sum = multiply_add(bit_cast<Num>(slot.weights.at[i]), bit_cast<Num>(needed.at[i]), sum);
    }
    const Num result = quick_quotient(sum, bit_cast<Num>(slot.diagonal), start.reciprocal);
    return {sum, as_computed(result), u32(field_of(magnitude(sum)) - start.least_field) < start.fields};
}

// The value, after an attempt that was not sure.
DEVICE Words settled(const Params &p, const Slot &slot, Num alpha, const Start &start, const Attempt &attempt,
                     const Four &needed) {
    Part any = 0;
    UNROLLED for (int i = 0; i < 4 * PARTS; i++) any |= needed.at[i / PARTS].at[i % PARTS];
    // With nothing but zeros in it, the sum was right.
    if (start.fields != 0 && any << 1 == 0 && is_zero(start.rhs)) return attempt.value;
    const Part zero = bit_cast<Words>(attempt.sum).at[0] & p.in_place >> 1;
    return as_computed(unbounded_value(slot, alpha, start.rhs, needed, zero));
}

DEVICE Words value_of(const Params &p, const Slot &slot, Num alpha, const Start &start, const Four &needed) {
    const Attempt attempt = attempt_at(slot, start, needed);
    return attempt.is_sure ? attempt.value : settled(p, slot, alpha, start, attempt, needed);
}

DEVICE void store_x(const Params &p, u32 row, u32 column, const Words &value) {
    if (row != NONE) *p.x.at<Words>(0, row, column) = value;
}
