// The arguments that every kernel shares. Fields follow src/backend/launch.rs.

constexpr u32 GROUP = 256;

// Strides count elements.
struct Matrix {
    void *start;
    i64 batch, row, col;
    // Bytes in an element.
    u64 size;

    template <class T> DEVICE T *at(u64 entry, u64 i, u64 j) const {
        return static_cast<T *>(start) + (i64(entry) * batch + i64(i) * row + i64(j) * col);
    }
};

// A host value, or the address of one.
struct Factor {
    double value;
    const float *on_device;

    DEVICE float read() const { return on_device ? *on_device : float(value); }
};

// A grid is folded onto two axes, so its last row may hold workgroups with nothing to do.
struct Grid {
    u64 across;

    DEVICE u64 group_index() const { return group_y() * across + group_x(); }
    DEVICE u64 item() const { return group_index() * GROUP + local_index(); }
};

template <class T> DEVICE T div_ceil(T a, T b) { return (a + b - 1) / b; }

// The element types, as they are stored.
struct f32 {
    float bits;
    DEVICE float widen() const { return bits; }
    static DEVICE f32 narrow(float value) { return {value}; }
};

struct f16 {
    u16 bits;
    DEVICE float widen() const { return from_half(bits); }
    static DEVICE f16 narrow(float value) { return {half_bits(value)}; }
};

// One access of the widest kind that fits. Copied as a struct, narrow elements would move one by one.
template <class T, int N> DEVICE Pack<T, N> load(const T *from) {
    if constexpr (sizeof(T) * N < 4) {
        return *reinterpret_cast<const Pack<T, N> *>(from);
    } else {
        return bit_cast<Pack<T, N>>(Pack<u32, sizeof(T) * N / 4>(*reinterpret_cast<const Pack<u32, sizeof(T) * N / 4> *>(from)));
    }
}

template <class T, int N> DEVICE void store(T *to, const Pack<T, N> &values) {
    *reinterpret_cast<Pack<u32, sizeof(T) * N / 4> *>(to) = bit_cast<Pack<u32, sizeof(T) * N / 4>>(values);
}
