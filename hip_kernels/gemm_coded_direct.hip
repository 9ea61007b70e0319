// D = epilogue(A B) where either input is in a block format, the baseline: one thread sums and writes one element, and
// decodes each term by itself.

KERNEL run(const Params p) {
    follow_last_launch();
    const auto [result, row, col] = Place(p, p.grid.item());
    if (result >= p.results) return;
    const Stretch stretch = stretch_of(p, result);
    const auto a = INPUT_A;
    const auto b = INPUT_B;
    Sum sum = 0;
    ROLLED for (int k = 0; k < stretch.len; k++) {
        const Term x = a.term(stretch.a, row, stretch.first + k), y = b.term(stretch.b, col, stretch.first + k);
        if (IS_EXACT) {
            sum += Sum(x.value * y.value);
        } else if (is_usual(x.scale) & is_usual(y.scale)) {
            sum = multiply_add(x.value * y.value, x.scale * y.scale, float(sum));
        } else {
            sum += scaled(x.value * y.value, unbound(x.scale), unbound(y.scale));
        }
    }
    Output::store_only(p, result, row, col, scaled(sum, a.row_factor(stretch.a, row), b.row_factor(stretch.b, col)));
}
