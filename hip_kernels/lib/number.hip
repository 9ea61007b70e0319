// The element types as they are stored, and arithmetic on the types that they compute in.

template <class R> struct Complex {
    R re, im;
};

template <class N> struct PartOf {
    typedef N Type;
};
template <class R> struct PartOf<Complex<R>> {
    typedef R Type;
};

#define EITHER_PRECISION(R)                                                                                            \
    DEVICE R conjugated(R x, bool) { return x; }                                                                       \
    DEVICE bool is_zero(R x) { return x == 0; }                                                                        \
    DEVICE void assign(R &x, double re, double) { x = re; }                                                            \
    DEVICE R square_add(R x, R sum) { return multiply_add(x, x, sum); }                                                \
    DEVICE R magnitude(R x) { return larger(x, x); }
// The larger magnitude, where NaN is the largest.
DEVICE float larger(float a, float b) {
    return bit_cast<float>(~least(~bit_cast<u32>(a) | 1u << 31, ~bit_cast<u32>(b) | 1u << 31));
}
DEVICE double larger(double a, double b) {
    return bit_cast<double>(~least(~bit_cast<u64>(a) | 1ull << 63, ~bit_cast<u64>(b) | 1ull << 63));
}
EITHER_PRECISION(float)
EITHER_PRECISION(double)

template <class R> DEVICE Complex<R> operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R> DEVICE Complex<R> operator-(Complex<R> x) { return {-x.re, -x.im}; }
template <class R> DEVICE Complex<R> operator*(Complex<R> a, R b) { return {a.re * b, a.im * b}; }
template <class R> DEVICE Complex<R> multiply_add(Complex<R> a, Complex<R> b, Complex<R> c) {
    return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, c.re)),
            multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
}
template <class R> DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b) { return multiply_add(a, b, Complex<R>{}); }
template <class R> DEVICE Complex<R> conjugated(Complex<R> x, bool conj) { return {x.re, conj ? -x.im : x.im}; }
template <class R> DEVICE bool is_zero(Complex<R> x) { return x.re == 0 && x.im == 0; }
template <class R> DEVICE void assign(Complex<R> &x, double re, double im) { x = {R(re), R(im)}; }
template <class R> DEVICE R square_add(Complex<R> x, R sum) { return square_add(x.re, square_add(x.im, sum)); }
template <class R> DEVICE R magnitude(Complex<R> x) { return larger(x.re, x.im); }

template <class N> struct alignas(sizeof(N)) Exact {
    typedef N Num;
    N bits;
    DEVICE N widen() const { return bits; }
    static DEVICE Exact narrow(N value) { return {value}; }
};

typedef Exact<float> f32;
typedef Exact<double> f64;
typedef Exact<Complex<float>> c32;
typedef Exact<Complex<double>> c64;

// The code of a magnitude in a type with this mantissa and bias, rounded to nearest even and not yet clamped.
template <u32 MANTISSA, u32 BIAS> DEVICE u32 rounded_code(u32 magnitude) {
    // Exponents below this one give subnormals, which drop more bits.
    const u32 exponent = magnitude >> 23, lowest = least(exponent ? exponent : 1, 128 - BIAS);
    const u32 shift = least(23 - MANTISSA + 128 - BIAS - lowest, 31u), wide = magnitude - ((lowest - 1) << 23);
    return (wide + (1u << (shift - 1)) - 1 + (wide >> shift & 1)) >> shift;
}

struct f16 {
    typedef float Num;
    u16 bits;
    DEVICE float widen() const { return from_half(bits); }
    static DEVICE f16 narrow(float value) { return {half_bits(value)}; }
};

struct bf16 {
    typedef float Num;
    u16 bits;
    DEVICE float widen() const { return bit_cast<float>(u32(bits) << 16); }
    static DEVICE bf16 narrow(float value) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
        bf16 rounded;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(value));
        return rounded;
#else
        const u32 bits = bit_cast<u32>(value);
        return {u16(value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
    }
};

// In software on every target, so that all give the same byte. TOP is the largest finite code.
template <u32 MANTISSA, u32 BIAS, u32 TOP, bool FNUZ, bool HAS_INFINITY> struct Fp8 {
    typedef float Num;
    u8 bits;

    DEVICE float widen() const {
        const u32 magnitude = bits & 0x7f;
        const float as_normal = bit_cast<float>((magnitude << (23 - MANTISSA)) + ((127 - BIAS) << 23));
        // A subnormal read as normal has half the smallest normal's exponent and a leading 1 too many.
        u32 value =
            bit_cast<u32>(least(as_normal, multiply_add(2.0f, as_normal, -bit_cast<float>((128 - BIAS) << 23))));
        if (FNUZ ? bits == 0x80 : magnitude > TOP)
            value = HAS_INFINITY && magnitude == TOP + 1 ? 0x7f800000 : 0x7fc00000;
        return bit_cast<float>(value | u32(bits & 0x80) << 24);
    }

    static DEVICE Fp8 narrow(float value) {
        const u32 bits = bit_cast<u32>(value), code = least(rounded_code<MANTISSA, BIAS>(bits & 0x7fffffff), TOP);
        return {u8(value != value ? (FNUZ ? 0x80 : 0x7f) : FNUZ && code == 0 ? 0 : code | (bits >> 24 & 0x80))};
    }
};

#define DEFINE_FP8(name, ...) typedef Fp8<__VA_ARGS__> name;
EACH_FP8_TYPE(DEFINE_FP8)

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;

// The kernel's compute type.
typedef NUMBER::Num Num;
typedef PartOf<Num>::Type Real;

// Calls `use` with an element of the type that has this number in `ElementType`, and computes in Num.
template <class N, class Use> DEVICE void with_kind(u64 kind, Use use) {
    if constexpr (SAME<N, float>) {
#define USE_IF(KIND, T)                                                                                                \
    if (kind == KIND) return use(T{});
        EACH_NARROW_TYPE(USE_IF)
    }
    use(Exact<N>{});
}

DEVICE Num read_wide(const Matrix &m, u64 entry, u64 row, u64 col) {
    return conjugated(*m.at<Num>(entry, row, col), m.conj);
}

DEVICE Num read_any(const Matrix &m, u64 entry, u64 row, u64 col) {
    Num value;
    with_kind<Num>(m.kind, [&](auto element) INLINED { value = m.at<decltype(element)>(entry, row, col)->widen(); });
    return conjugated(value, m.conj);
}

DEVICE Num read_factor(const Factor &factor, u64 entry) {
    Num value;
    assign(value, factor.re, factor.im);
    return factor.m.start ? read_wide(factor.m, entry, 0, 0) : value;
}
