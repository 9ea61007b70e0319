// out[i,j] += the sum of A[i,k] B[k,j] over some entries of A's row. One thread takes one sum.

KERNEL run(const Params p) {
    const u64 place = p.grid.item();
    if (place >= p.entries) return;
    const u32 row = row_of(p.offsets + p.rows + 1, p.rows, place), column = p.columns[place];
    const u32 first = p.offsets[row] + p.skipped, end = least<u32>(first + p.taken, p.offsets[row + 1]);
    Num sum = from_words(p.out[place]);
    ROLLED for (u32 entry = first; entry < end; entry++) {
        const u32 k = p.a_columns[entry], other = k == NONE ? NONE : find(p.b_offsets, p.b_columns, k, column);
        if (other != NONE) sum = multiply_add(from_words(p.a_values[entry]), from_words(p.b_values[other]), sum);
    }
    p.out[place] = to_words(sum);
}
