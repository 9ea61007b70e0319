// Runs a program on a vector of scalars; src/op/family/arithmetic.rs has the codes. One thread does it all.

KERNEL run(const Params p) {
    if (local_index() != 0) return;
    Num *const cells = static_cast<Num *>(p.cells.start);
    for (u32 i = 0; i < p.len; i++) {
        const auto instruction = p.program[p.first + i];
        const u32 code = instruction.at[0] % (1 << CODE_BITS), to = instruction.at[0] >> CODE_BITS;
        const Num a = cells[instruction.at[1]];
        if (code != SKIP) {
            cells[to] = evaluate(code, a, cells[instruction.at[2]], cells[instruction.at[3]]);
        } else if (is_zero(a)) {
            i += to;
        }
    }
}
