// y = alpha A x + beta y. A team strides through one row for one column and joins its sums as a fixed
// tree; its first member writes the element. There are fewer than 2^31 teams.

struct Params {
    Grid grid;
    Matrix y, x, values, list;
    Factor alpha, beta;
    const u32 *offsets, *columns;
    u64 rows, width, longest, team;
};

// `alpha sum + beta old`, where a term with a zero factor comes as zero.
DEVICE Num blend(Num alpha, Num sum, Num beta, Num old) {
    const Num plain = multiply_add(beta, old, alpha * sum);
    if (is_ordinary(plain) || (is_zero(sum) && is_zero(old))) return plain;
    return bound(product_add(unbound(beta), unbound(old), product(unbound(alpha), unbound(sum))));
}

KERNEL run(const Params p) {
    Num *const sums = shared<Num>();
    const u32 local = local_index(), team = p.team, width = p.width, member = local % team;
    const u32 item = p.grid.group_index() * (GROUP / team) + local / team, column = item % width;
    // Teams past the end only keep the barriers company.
    u32 row = least<u32>(item / width, p.rows - 1);
    if (p.list.start) row = element<u32>(p.list, row);
    const u32 first = p.offsets[row], end = p.offsets[row + 1];
    const bool wanted = item / width < p.rows && end - first <= p.longest;
    Num sum = {};
    for (u32 entry = first + member; wanted && entry < end; entry += team) {
        const Num term = read_wide(p.x, 0, p.columns[entry], column);
        sum = p.values.start ? multiply_add(element(p.values, entry).bits, term, sum) : sum + term;
    }
    for (u32 half = team / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) sums[local] = sum;
        barrier();
        if (member < half) sum = sum + sums[local + half];
    }
    if (wanted && member == 0) {
        const Num alpha = read_factor(p.alpha, 0), beta = read_factor(p.beta, 0);
        Num *const y = p.y.at<Num>(0, row, column);
        if (!p.values.start && end - first == 1) return void(*y = read_wide(p.x, 0, p.columns[first], column));
        *y = blend(alpha, is_zero(alpha) ? Num{} : sum, beta, is_zero(beta) ? Num{} : *y);
    }
}
