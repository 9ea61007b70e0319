// Runs a program on a vector of scalars; src/op/family/arithmetic.rs has the codes. One invocation does it all.
{% include "lib/field.wgsl" %}
{% include "lib/instruction.wgsl" %}

fn cell(i: u32) -> Num {
    return from_words(cells[p.cells.start + i]);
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
