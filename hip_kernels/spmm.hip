// y = alpha A x + beta y. A team strides through one row for one column and joins its sums as a fixed
// tree; its first member writes the element. There are fewer than 2^31 teams.

// `alpha sum + beta old`, where a term with a zero factor comes as zero.
DEVICE Num blend(Num alpha, Num sum, Num beta, Num old) {
    const Num plain = multiply_add(beta, old, alpha * sum);
    if (is_ordinary(plain) || (is_zero(sum) && is_zero(old))) return plain;
    return bound(product_add(unbound(beta), unbound(old), product(unbound(alpha), unbound(sum))));
}

KERNEL run(const Params p) {
    const u32 local = local_index(), team = p.team, width = p.width, member = local % team;
    const u32 item = p.grid.group_index() * (GROUP / team) + local / team, column = item % width;
    const Row row = row_of(p, item / width);
    Num sum = {};
    for (u32 entry = row.first + member; row.is_wanted && entry < row.end; entry += team) {
        const Num term = read_wide(p.x, 0, p.columns[entry], column);
        sum = p.values.start ? multiply_add(element(p.values, entry).bits, term, sum) : sum + term;
    }
    sum = join_team(sum, team, [](Num a, Num b) INLINED { return a + b; });
    if (row.is_wanted && member == 0) {
        const Num alpha = read_factor(p.alpha, 0), beta = read_factor(p.beta, 0);
        Num *const y = p.y.at<Num>(0, row.index, column);
        if (!p.values.start && row.end - row.first == 1)
            return void(*y = read_wide(p.x, 0, p.columns[row.first], column));
        *y = blend(alpha, is_zero(alpha) ? Num{} : sum, beta, is_zero(beta) ? Num{} : *y);
    }
}
