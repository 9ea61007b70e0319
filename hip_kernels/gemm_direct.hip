// D = epilogue(A B), the baseline: one thread sums and writes one element, whatever the strides.
// Workgroups run across entries, which also suits large batches of tiny products.

KERNEL run(const Params p) {
    const u64 m = p.sizes.m, n = p.sizes.n, index = p.grid.item(), result = index / (m * n), row = index / n % m, col = index % n;
    if (result >= p.sizes.results) return;
    const Stretch stretch = stretch_of(p, result);
    const A_TYPE *a = p.a.at<A_TYPE>(stretch.a, row, stretch.first);
    const B_TYPE *b = p.b.at<B_TYPE>(stretch.b, col, stretch.first);
    Num sum = {};
    _Pragma("unroll 8") for (int l = 0; l < stretch.len; l++) {
        sum = multiply_add(conjugated(a[l * p.a.col].widen(), p.a.conj), conjugated(b[l * p.b.col].widen(), p.b.conj), sum);
    }
    Output(p.e, p.sizes, result).store_one(row, col, sum);
}
