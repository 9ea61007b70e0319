// One instruction of a scalar program; src/op/family/arithmetic.rs has the codes.

fn truth(holds: bool) -> Num {
    return from_real(select(Real(0), Real(1), holds));
}

fn evaluate(code: u32, a: Num, b: Num, c: Num) -> Num {
    switch code {
        case MULTIPLY_ADD: { return multiply_add(a, b, c); }
        case MULTIPLY_SUBTRACT: { return multiply_add(-a, b, c); }
        case DIVIDE: { return divide(a, b); }
        case CONJUGATE: { return conjugated(a, 1u); }
        case ROOT: { return from_real(sqrt(real_part(a))); }
        case FINITE: { return truth(is_finite(a)); }
        default: { return truth(is_finite(a) && real_part(a) <= real_part(b)); }
    }
}
