// D = epilogue(A B), the baseline: one thread sums and writes one element, whatever the strides.
// Workgroups run across entries, which also suits large batches of tiny products.

KERNEL run(const Params p) {
    const u64 index = p.grid.item(), result = index / (p.m * p.n);
    if (result >= p.results) return;
    const u64 row = index / p.n % p.m, col = index % p.n;
    const Stretch stretch = stretch_of(p, result);
    const Input *a = p.a.at<Input>(stretch.entry, row, stretch.first), *b = p.b.at<Input>(stretch.entry, col, stretch.first);
    float sum = 0;
    _Pragma("unroll 8") for (int l = 0; l < stretch.len; l++) {
        sum = multiply_add(a[l * p.a.col].widen(), b[l * p.b.col].widen(), sum);
    }
    Output(p.epilogue, p.m, p.n).store_one(result, row, col, sum);
}
