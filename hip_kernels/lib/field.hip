// What the sparse kernels and the solvers need of `Num` beyond sums and products.

// As in src/backend/sparse.rs.
constexpr u32 NONE = 0xffffffff, ONE = 0x7fffffff, MIRRORED = 0x80000000;

// The words of a verdict.
constexpr int MISSING = 0, ZERO = 1, NEGATIVE = 2, NOT_FINITE = 3;

DEVICE Real real_part(Real x) { return x; }
DEVICE Real real_part(Complex<Real> x) { return x.re; }

DEVICE Num from_real(Real x) { return Num{x}; }

DEVICE bool is_finite(Real x) { return x - x == 0; }
DEVICE bool is_finite(Complex<Real> x) { return is_finite(x.re) && is_finite(x.im); }

DEVICE Complex<Real> operator-(Complex<Real> x) { return {-x.re, -x.im}; }

DEVICE Real divide(Real a, Real b) { return a / b; }

// By the ratio of b's parts, since their squares could overflow. Both are turned by -i if that puts the larger first.
DEVICE Complex<Real> divide(Complex<Real> a, Complex<Real> b) {
    if (magnitude(b.im) > magnitude(b.re)) a = {a.im, -a.re}, b = {b.im, -b.re};
    const Real ratio = b.im / b.re, bottom = multiply_add(b.im, ratio, b.re);
    return {multiply_add(a.im, ratio, a.re) / bottom, multiply_add(-a.re, ratio, a.im) / bottom};
}

// An element of a dense vector, moved as one access.
template <class T = Exact<Num>> DEVICE T &element(const Matrix &vector, u64 i) {
    return static_cast<T *>(vector.start)[i];
}
