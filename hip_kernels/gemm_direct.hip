// D = epilogue(A B), the baseline: one thread sums and writes one element, whatever the strides.
// Workgroups run across entries, which also suits large batches of tiny products.

KERNEL run(const Params p) {
    const auto [result, row, col] = Place(p, p.grid.item());
    if (result >= p.results) return;
    const Stretch stretch = stretch_of(p, result);
    const A_TYPE *a = p.a.at<A_TYPE>(stretch.a, row, stretch.first);
    const B_TYPE *b = p.b.at<B_TYPE>(stretch.b, col, stretch.first);
    Num sum = {};
    const auto step = [&]() INLINED {
        sum = multiply_add(conjugated(a->widen(), p.a.conj), conjugated(b->widen(), p.b.conj), sum);
        a += p.a.col, b += p.b.col;
    };
    int left = stretch.len;
    ROLLED for (; left >= 4; left -= 4) step(), step(), step(), step();
    ROLLED for (; left > 0; left--) step();
    Output::store_only(p, result, row, col, sum);
}
