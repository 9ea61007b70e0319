// Runs a program on a vector of scalars; src/op/family/arithmetic.rs has the codes. One invocation does it all.
{% include "lib/field.wgsl" %}

fn cell(i: u32) -> Num {
    return from_words(cells[p.cells.start + i]);
}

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

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < p.len; i++) {
        let instruction = program[p.first + i];
        let code = instruction.x % (1u << CODE_BITS);
        let to = instruction.x >> CODE_BITS;
        let a = cell(instruction.y);
        if code != SKIP {
            cells[p.cells.start + to] = to_words(evaluate(code, a, cell(instruction.z), cell(instruction.w)));
        } else if is_zero(a) {
            i += to;
        }
    }
}
