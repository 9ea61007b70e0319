// What the sparse kernels and the solvers need of `Num` beyond sums and products.

DEVICE Real real_part(Real x) { return x; }
DEVICE Real real_part(Complex<Real> x) { return x.re; }

DEVICE Num from_real(Real x) { return Num{x}; }

DEVICE Real plain_quotient(Real a, Real b) { return a / b; }

// By the ratio of b's parts, since their squares could overflow. Both are turned by -i if that puts the larger first.
DEVICE Complex<Real> plain_quotient(Complex<Real> a, Complex<Real> b) {
    if (magnitude(b.im) > magnitude(b.re)) a = {a.im, -a.re}, b = {b.im, -b.re};
    const Real ratio = b.im / b.re, bottom = multiply_add(b.im, ratio, b.re);
    return {multiply_add(a.im, ratio, a.re) / bottom, multiply_add(-a.re, ratio, a.im) / bottom};
}

// Whether `q`, the plain quotient, can be relied on. A real one is rounded once, whatever its size.
DEVICE bool divides_plainly(Num a, Num b, Num q) {
    return SAME<Num, Real> || (is_ordinary(b) && is_ordinary(a) && is_ordinary(q));
}

// Right across the whole range.
DEVICE Num divide(Num a, Num b) {
    const Num q = plain_quotient(a, b);
    return divides_plainly(a, b, q) ? q : bound(quotient(unbound(a), unbound(b)));
}

// `a b + c`, right across the whole range.
DEVICE Num guarded_multiply_add(Num a, Num b, Num c) {
    const Num plain = multiply_add(a, b, c);
    return SAME<Num, Real> || is_ordinary(plain) ? plain : bound(product_add(unbound(a), unbound(b), unbound(c)));
}

// An element of a dense vector, moved as one access.
template <class T = Exact<Num>> DEVICE T &element(const Matrix &vector, u64 i) {
    return static_cast<T *>(vector.start)[i];
}
