// One step of Gram-Schmidt within aggregates; src/op/family/orthogonalise.rs describes it. One thread takes one row
// or one aggregate.

DEVICE Words &factor(const Params &p, u64 owner, u32 row, u32 column) {
    return p.factors[(owner * p.width + row) * p.width + column];
}

DEVICE void settle(const Params &p, u64 owner) {
    const Real square = real_part(from_words(factor(p, owner, p.column, p.column)));
    Real taken = 0, scale = 0;
    ROLLED for (u32 row = 0; row < p.column; row++) {
        taken = square_add(from_words(factor(p, owner, row, p.column)), taken);
    }
    if (square > real_part(read_factor(p.negligible, 0)) * taken && is_ordinary(square))
        scale = 1 / square_root(square);
    ROLLED for (u32 column = p.column; column < p.width; column++) {
        Words &place = factor(p, owner, p.column, column);
        place = to_words(from_words(place) * scale);
    }
}

DEVICE void project(const Params &p, u64 row, u32 done) {
    Words *const vector = p.vectors + row * p.width;
    const Real norm = real_part(from_words(factor(p, p.owners[row], done, done)));
    const Num unit = is_zero(norm) ? Num{} : plain_quotient(from_words(vector[done]), from_real(norm));
    vector[done] = to_words(unit);
    ROLLED for (u32 column = done + 1; column < p.width; column++) {
        const Num part = from_words(factor(p, p.owners[row], done, column));
        vector[column] = to_words(multiply_add(-unit, part, from_words(vector[column])));
    }
}

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    if (p.settles) return settle(p, i);
    if (p.column > 0) project(p, i, p.column - 1);
    const Words *const vector = p.vectors + i * p.width;
    ROLLED for (u32 column = 0; column < p.width; column++) {
        Num term = {};
        if (column >= p.column) term = conjugated(from_words(vector[p.column]), true) * from_words(vector[column]);
        p.products[i * p.width + column] = to_words(term);
    }
}
