// Runs a program on a vector of scalars; src/backend/arithmetic.rs has the codes. One thread does it all.

struct Params {
    Grid grid;
    Matrix cells;
    const Pack<u32, 4> *program;
    u64 first, len;
};

DEVICE Num evaluate(u32 code, Num a, Num b, Num c) {
    switch (code) {
    case 0: return multiply_add(a, b, c);
    case 1: return multiply_add(-a, b, c);
    case 2: return divide(a, b);
    case 3: return conjugated(a, true);
    case 4: return from_real(square_root(real_part(a)));
    case 5: return from_real(is_finite(a));
    default: return from_real(is_finite(a) && real_part(a) <= real_part(b));
    }
}

constexpr u32 SKIP = 7;

KERNEL run(const Params p) {
    if (local_index() != 0) return;
    Num *const cells = static_cast<Num *>(p.cells.start);
    for (u32 i = 0; i < p.len; i++) {
        const auto instruction = p.program[p.first + i];
        const u32 code = instruction.at[0] % 8, to = instruction.at[0] / 8;
        const Num a = cells[instruction.at[1]];
        if (code != SKIP) {
            cells[to] = evaluate(code, a, cells[instruction.at[2]], cells[instruction.at[3]]);
        } else if (is_zero(a)) {
            i += to;
        }
    }
}
