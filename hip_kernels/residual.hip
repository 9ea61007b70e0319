// y = 2^exponent (b - A x) / below, summed in twice the precision and with no bound on exponents. Without x, y is
// the largest magnitude in each row of A.

// `(high + low) * 2^exponent`, where `low` gathers what rounding took from `high`.
struct Twofold {
    Real high, low;
    int exponent;
};

DEVICE Twofold twofold_sum(Twofold a, Twofold b) {
    const int exponent = most(a.exponent, b.exponent);
    const Real of_a = aligner(a.exponent, exponent), of_b = aligner(b.exponent, exponent);
    const Real left = a.high * of_a, right = b.high * of_b, high = left + right, taken = high - left;
    return {high, (left - (high - taken)) + (right - taken) + (a.low * of_a + b.low * of_b), exponent};
}

DEVICE Twofold twofold_product(UnboundedReal a, UnboundedReal b) {
    const Real high = a.mantissa * b.mantissa;
    return {high, multiply_add(a.mantissa, b.mantissa, -high), a.exponent + b.exponent};
}

// b comes last, so that terms which cancel each other cannot swallow it.
DEVICE UnboundedReal difference(UnboundedReal b, Twofold total) {
    const Twofold sum = twofold_sum({-total.high, 0, total.exponent}, {-total.low, 0, total.exponent});
    const UnboundedReal head = normalised(sum.high, sum.exponent);
    const Real tail =
        field_of(head.mantissa) == BIAS ? bound(shifted(unbound(sum.low), sum.exponent - head.exponent)) : 0;
    const Twofold rest = twofold_sum({b.mantissa, 0, b.exponent}, {head.mantissa, tail, head.exponent});
    return shifted(unbound(rest.high + rest.low), rest.exponent);
}

DEVICE Complex<Twofold> twofold_sum(Complex<Twofold> a, Complex<Twofold> b) {
    return {twofold_sum(a.re, b.re), twofold_sum(a.im, b.im)};
}

DEVICE Complex<Twofold> twofold_product(UnboundedComplex a, UnboundedComplex b) {
    return {twofold_sum(twofold_product(a.re, b.re), twofold_product(-a.im, b.im)),
            twofold_sum(twofold_product(a.re, b.im), twofold_product(a.im, b.re))};
}

DEVICE UnboundedComplex difference(UnboundedComplex b, Complex<Twofold> total) {
    return {difference(b.re, total.re), difference(b.im, total.im)};
}

// What both jobs share. `Job` gives `nothing`, `term_of`, `join` and `result`.
template <class Job> struct Folded : Job {
    typedef decltype(Job::nothing()) Total;
    const Params &p;

    DEVICE void stage(u32, u32, u32) const {}

    DEVICE Total share(const Piece &piece, u32) const {
        Total total = Job::nothing();
        ROLLED for (u32 entry = piece.first + piece.member; entry < piece.end; entry += piece.team) total =
            Job::join(total, Job::term_of(p, entry));
        return total;
    }

    DEVICE void finish(u32 row, u32, Total total) const {
        *p.y.template at<Num>(0, row, 0) = Job::result(p, row, total);
    }
};

struct Sizes {
    static DEVICE Real nothing() { return 0; }
    static DEVICE Real term_of(const Params &p, u32 entry) { return magnitude(element(p.values, entry).bits); }
    static DEVICE Real join(Real a, Real b) { return larger(a, b); }
    static DEVICE Num result(const Params &, u32, Real largest) { return from_real(largest); }
};

struct Differences {
    typedef decltype(twofold_product(Unbounded{}, Unbounded{})) Sum;

    static DEVICE Sum nothing() { return twofold_product(unbound(Num{}), unbound(Num{})); }

    static DEVICE Sum term_of(const Params &p, u32 entry) {
        return twofold_product(unbound(element(p.values, entry).bits), unbound(read_wide(p.x, 0, p.columns[entry], 0)));
    }

    static DEVICE Sum join(Sum a, Sum b) { return twofold_sum(a, b); }

    static DEVICE Num result(const Params &p, u32 row, Sum total) {
        const Unbounded rest = difference(unbound(read_wide(p.b, 0, row, 0)), total);
        return bound(shifted(quotient(rest, unbound(read_wide(p.below, 0, row, 0))), int(p.exponent)));
    }
};

KERNEL run(const Params p) {
    Folded<Sizes> sizes = {{}, p};
    Folded<Differences> differences = {{}, p};
    if (p.x.start) {
        fold(p, differences, 1);
    } else {
        fold(p, sizes, 1);
    }
}
