// Loading and storing four neighbours of a row of `n` elements, from a column within it that is a multiple of four.
// T and IS_WIDE are a `QuadAccess` of src/op/family/multiply.rs.

typedef Pack<Num, 4> Quad;

// Whatever it gives for columns past the row's end must not be used.
template <class T, bool IS_WIDE> DEVICE Quad load_quad(const Matrix &m, u32 entry, u32 row, u32 col, u32 n) {
    const T *const line = m.at<T>(entry, row, 0);
    Quad values;
    if constexpr (IS_WIDE) {
        const Pack<T, 4> stored = load<T, 4>(line + col);
        UNROLLED for (int i = 0; i < 4; i++) values.at[i] = stored.at[i].widen();
    } else {
        UNROLLED for (u32 i = 0; i < 4; i++) values.at[i] = line[least(col + i, n - 1) * m.col].widen();
    }
    return values;
}

// It stores nothing past the row's end.
template <class T, bool IS_WIDE>
DEVICE void store_quad(const Matrix &m, u32 entry, u32 row, u32 col, u32 n, const Quad &values) {
    T *const line = m.at<T>(entry, row, 0);
    if constexpr (IS_WIDE) {
        Pack<T, 4> stored;
        UNROLLED for (int i = 0; i < 4; i++) stored.at[i] = T::narrow(values.at[i]);
        store(line + col, stored);
    } else {
        UNROLLED for (u32 i = 0; i < 4; i++) {
            if (col + i < n) line[(col + i) * m.col] = T::narrow(values.at[i]);
        }
    }
}

// Whether ids are of 64 bits.
DEVICE bool are_long(const Matrix &ids) { return ids.kind == I64 || ids.kind == U64; }
