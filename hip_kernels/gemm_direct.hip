// D = epilogue(A B), the baseline: one thread sums and writes one element, whatever the strides.
// Workgroups run across entries, which also suits large batches of tiny products.

template <class Stride> DEVICE Num sum_along(const Params &p, const A_TYPE *a, const B_TYPE *b, int left) {
    Num sum = {};
    const auto step = [&]() INLINED {
        sum = multiply_add(conjugated(a->widen(), p.a.conj), conjugated(b->widen(), p.b.conj), sum);
        a += Stride(p.a.col), b += Stride(p.b.col);
    };
    ROLLED for (; left >= 4; left -= 4) step(), step(), step(), step();
    ROLLED for (; left > 0; left--) step();
    return sum;
}

template <class T> DEVICE const T *compact_row(const Matrix &matrix, int entry, int row) {
    return static_cast<T *>(matrix.start) + (entry * int(matrix.batch) + row * int(matrix.row));
}

KERNEL run(const Params p) {
    follow_last_launch();
    u64 result;
    u32 row, col;
    Num sum;
    // A tiny product would spend most of its time on 64-bit indices.
    if (p.is_compact) {
        const u32 index = p.grid.item(), line = index / u32(p.n), entry = line / u32(p.m);
        if (entry >= u32(p.results)) return;
        result = entry, row = line - entry * u32(p.m), col = index - line * u32(p.n);
        sum = sum_along<int>(p, compact_row<A_TYPE>(p.a, entry, row), compact_row<B_TYPE>(p.b, entry, col), p.k);
    } else {
        const Place place(p, p.grid.item());
        result = place.entry, row = place.row, col = place.col;
        if (result >= p.results) return;
        const Stretch stretch = stretch_of(p, result);
        sum = sum_along<i64>(p, p.a.at<A_TYPE>(stretch.a, row, stretch.first),
                             p.b.at<B_TYPE>(stretch.b, col, stretch.first), stretch.len);
    }
    Output::store_only(p, result, row, col, sum);
}
