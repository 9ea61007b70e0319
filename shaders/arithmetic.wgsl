// Runs a program on a vector of scalars; src/backend/arithmetic.rs has the codes. One invocation does it all.
{% include "lib/field.wgsl" %}

struct Params {
    grid: Grid,
    cells: Matrix,
    first: u32,
    len: u32,
}

@group(0) @binding(1) var<storage, read_write> cells: array<Words>;
@group(0) @binding(2) var<storage, read> program: array<vec4u>;

fn cell(i: u32) -> Num {
    return from_words(cells[p.cells.start + i]);
}

fn truth(holds: bool) -> Num {
    return from_real(select(Real(0), Real(1), holds));
}

fn evaluate(code: u32, a: Num, b: Num, c: Num) -> Num {
    switch code {
        case 0u: { return multiply_add(a, b, c); }
        case 1u: { return multiply_add(-a, b, c); }
        case 2u: { return divide(a, b); }
        case 3u: { return conjugated(a, 1u); }
        case 4u: { return from_real(sqrt(real_part(a))); }
        case 5u: { return truth(is_finite(a)); }
        default: { return truth(is_finite(a) && real_part(a) <= real_part(b)); }
    }
}

const SKIP = 7u;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < p.len; i++) {
        let instruction = program[p.first + i];
        let code = instruction.x % 8u;
        let to = instruction.x / 8u;
        let a = cell(instruction.y);
        if code != SKIP {
            cells[p.cells.start + to] = to_words(evaluate(code, a, cell(instruction.z), cell(instruction.w)));
        } else if is_zero(a) {
            i += to;
        }
    }
}
