// What every kernel's parameters are made of. src/backend/hip/encode.rs fills these structs, and a kernel's file in
// src/op/family/ gives it `Params` and its constants.

// Strides count elements. An absent operand has no start.
struct Matrix {
    void *start;
    i64 batch, row, col;
    // The type's number in `ElementType`.
    u32 kind;
    u32 conj;

    template <class T> DEVICE T *at(u64 entry, u64 i, u64 j) const {
        return static_cast<T *>(start) + (i64(entry) * batch + i64(i) * row + i64(j) * col);
    }
};

// A host value, unless `m` is present.
struct Factor {
    double re, im;
    Matrix m;
};

struct Pattern {
    u64 low, high;
};

// One column of an entry's row in a table, or the entry itself if there is no table.
DEVICE u64 listed(const Matrix &table, u64 entry, int column) {
    return table.start ? *table.at<u64>(entry, 0, column) : entry;
}

// A long launch is cut into several grids, each of which starts at some workgroup. A grid is folded onto
// two axes, so the last row of the last one may hold workgroups with nothing to do.
struct Grid {
    u64 first, across;

    DEVICE u64 group_index() const { return first + group_y() * across + group_x(); }
    DEVICE u64 item() const { return group_index() * GROUP + local_index(); }
};

template <class T> DEVICE T div_ceil(T a, T b) { return (a + b - 1) / b; }

// The first index below `len` for which `test` is false, or else `len`. It holds up to there.
template <class Test> DEVICE u32 partition(u32 len, Test test) {
    u32 found = 0;
    ROLLED for (u32 left = len; left > 0;) {
        const u32 i = found + left / 2;
        const bool holds = test(i);
        found = holds ? i + 1 : found, left = (left - holds) / 2;
    }
    return found;
}

// One access of the widest kind that fits. Copied as a struct, narrow elements would move one by one.
template <class T, int N> DEVICE Pack<T, N> load(const T *from) {
    if constexpr (sizeof(T) * N < 4) {
        return *reinterpret_cast<const Pack<T, N> *>(from);
    } else {
        return bit_cast<Pack<T, N>>(
            Pack<u32, sizeof(T) * N / 4>(*reinterpret_cast<const Pack<u32, sizeof(T) * N / 4> *>(from)));
    }
}

template <class T, int N> DEVICE void store(T *to, const Pack<T, N> &values) {
    *reinterpret_cast<Pack<u32, sizeof(T) * N / 4> *>(to) = bit_cast<Pack<u32, sizeof(T) * N / 4>>(values);
}

// Joins a value over a team as a fixed tree, through GROUP elements of shared memory. The first member gets the result.
template <class T, class Join> DEVICE T join_team(T value, u32 team, Join join) {
    T *const values = shared<T>();
    const u32 local = local_index(), member = local & (team - 1);
    for (u32 half = team / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) values[local] = value;
        barrier();
        if (member < half) value = join(value, values[local + half]);
    }
    return value;
}
