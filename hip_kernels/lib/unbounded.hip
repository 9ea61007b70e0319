// Numbers whose exponent is kept apart, so that no step on the way to a result overflows or underflows.
// They round as plain ones do.
//
// A kernel first computes plainly, and comes here only if a value was not ordinary.

template <class R> struct BitsOf {
    typedef u32 Type;
};
template <> struct BitsOf<double> {
    typedef u64 Type;
};

// The bits of a real or imaginary part.
typedef BitsOf<Real>::Type Part;

// The bits of a whole number.
constexpr int PARTS = sizeof(Num) / sizeof(Real);
typedef Pack<Part, PARTS> Words;

constexpr int BIAS = sizeof(Real) == 4 ? 127 : 1023, NOT_FINITE_FIELD = 2 * BIAS + 1;
constexpr int FIELD_SHIFT = sizeof(Real) == 4 ? 23 : 52;

// The product of three tame factors is a normal number.
constexpr int TAME = BIAS / 3;
// Whatever underflowed beside an ordinary value is far below its rounding, and a tame factor leaves it normal.
constexpr int LEAST_ORDINARY_FIELD = TAME + 5;

DEVICE int field_of(Real x) { return bit_cast<Part>(x) >> FIELD_SHIFT & NOT_FINITE_FIELD; }

DEVICE Real with_field(Real x, int field) {
    return bit_cast<Real>((bit_cast<Part>(x) & ~(Part(NOT_FINITE_FIELD) << FIELD_SHIFT)) | Part(field) << FIELD_SHIFT);
}

// For the exponent of a normal number.
DEVICE Real power_of_two(int exponent) { return with_field(0, exponent + BIAS); }

DEVICE int most(int a, int b) { return a > b ? a : b; }

DEVICE bool is_finite(Real x) { return field_of(x) != NOT_FINITE_FIELD; }
DEVICE bool is_finite(Complex<Real> x) { return is_finite(x.re) && is_finite(x.im); }

template <class N> DEVICE bool is_tame(N x) { return u32(field_of(magnitude(x)) - (BIAS - TAME)) < 2 * TAME; }

// The top binades are left out, since a complex quotient adds two parts.
template <class N> DEVICE bool is_ordinary(N x) {
    return u32(field_of(magnitude(x)) - LEAST_ORDINARY_FIELD) < 2 * BIAS - 2 - LEAST_ORDINARY_FIELD;
}

// `mantissa * 2^exponent`. The mantissa is from 1 to 2 in magnitude, unless it is zero or not finite.
struct UnboundedReal {
    Real mantissa;
    int exponent;
};

typedef Complex<UnboundedReal> UnboundedComplex;

// The exponent of zero, which loses against any other.
constexpr int NOTHING = -0x100000;

// For an x that is not subnormal.
DEVICE UnboundedReal normalised(Real x, int exponent) {
    const int field = field_of(x);
    if (field == 0 || field == NOT_FINITE_FIELD) return {x, field == 0 ? NOTHING : 0};
    return {with_field(x, BIAS), exponent + field - BIAS};
}

DEVICE UnboundedReal unbound(Real x) {
    const int lift = field_of(x) == 0 ? BIAS - 1 : 0;
    return normalised(x * power_of_two(lift), -lift);
}

// Only the second product rounds.
DEVICE Real bound(UnboundedReal x) {
    const int exponent = least(most(x.exponent, 2 - 2 * BIAS), 2 * BIAS);
    return x.mantissa * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

// What brings a term down to the exponent of a larger one. A term that would vanish is left too small to matter.
DEVICE Real aligner(int exponent, int larger_exponent) {
    return power_of_two(most(exponent - larger_exponent, 27 - BIAS));
}

DEVICE UnboundedReal product(UnboundedReal a, UnboundedReal b) {
    return normalised(a.mantissa * b.mantissa, a.exponent + b.exponent);
}

DEVICE UnboundedReal product_add(UnboundedReal a, UnboundedReal b, UnboundedReal c) {
    const int exponent = most(a.exponent + b.exponent, c.exponent);
    const Real left = a.mantissa * aligner(a.exponent + b.exponent, exponent);
    return normalised(multiply_add(left, b.mantissa, c.mantissa * aligner(c.exponent, exponent)), exponent);
}

DEVICE UnboundedReal quotient(UnboundedReal a, UnboundedReal b) {
    return normalised(a.mantissa / b.mantissa, a.exponent - b.exponent);
}

DEVICE UnboundedReal shifted(UnboundedReal x, int by) { return {x.mantissa, x.exponent + by}; }
DEVICE UnboundedReal operator-(UnboundedReal x) { return {-x.mantissa, x.exponent}; }

DEVICE UnboundedComplex unbound(Complex<Real> x) { return {unbound(x.re), unbound(x.im)}; }
DEVICE Complex<Real> bound(UnboundedComplex x) { return {bound(x.re), bound(x.im)}; }
DEVICE UnboundedComplex shifted(UnboundedComplex x, int by) { return {shifted(x.re, by), shifted(x.im, by)}; }

// A real `a` scales each part alone, so that an infinite part does not spoil the other.
DEVICE UnboundedComplex product_add(UnboundedComplex a, UnboundedComplex b, UnboundedComplex c) {
    const UnboundedComplex first = {product_add(a.re, b.re, c.re), product_add(a.re, b.im, c.im)};
    if (a.im.mantissa == 0) return first;
    return {product_add(-a.im, b.im, first.re), product_add(a.im, b.re, first.im)};
}

DEVICE UnboundedComplex product(UnboundedComplex a, UnboundedComplex b) {
    return product_add(a, b, unbound(Complex<Real>{-Real(0), -Real(0)}));
}

// The steps of `plain_quotient`.
DEVICE UnboundedComplex quotient(UnboundedComplex a, UnboundedComplex b) {
    if (b.im.exponent > b.re.exponent ||
        (b.im.exponent == b.re.exponent && magnitude(b.im.mantissa) > magnitude(b.re.mantissa))) {
        a = {a.im, -a.re}, b = {b.im, -b.re};
    }
    if (b.im.mantissa != 0) {
        const UnboundedReal ratio = quotient(b.im, b.re);
        a = {product_add(a.im, ratio, a.re), product_add(-a.re, ratio, a.im)};
        b.re = product_add(b.im, ratio, b.re);
    }
    return {quotient(a.re, b.re), quotient(a.im, b.re)};
}

typedef decltype(unbound(Num{})) Unbounded;
