// One instruction of a scalar program; src/op/family/arithmetic.rs has the codes.

DEVICE Num evaluate(u32 code, Num a, Num b, Num c) {
    switch (code) {
    case MULTIPLY_ADD: return multiply_add(a, b, c);
    case MULTIPLY_SUBTRACT: return multiply_add(-a, b, c);
    case DIVIDE: return divide(a, b);
    case CONJUGATE: return conjugated(a, true);
    case ROOT: return from_real(square_root(real_part(a)));
    case FINITE: return from_real(is_finite(a));
    default: return from_real(is_finite(a) && real_part(a) <= real_part(b));
    }
}
