// The fragments of NVIDIA's `mma.sync`, which sm_80 and later have.

constexpr int MMA_K = 32 / STAGED_SIZE;
typedef Pack<u32, 4> Fragment;

template <bool RIGHT, bool ALONG_K, int PITCH, class T> DEVICE Fragment load_fragment(const T *share, int offset) {
    const int lane = local_index() % WAVE;
    if constexpr (STAGED_SIZE == 8) {
        const T *own = share + offset + (ALONG_K ? lane / 4 * PITCH + lane % 4 : lane % 4 * PITCH + lane / 4);
        return bit_cast<Fragment>(Pack<T, 2>{{own[0], own[ALONG_K ? 8 * PITCH : 8]}});
    }
    // Four 8x8 blocks, in the order that puts each instruction's operands in adjacent registers: rows
    // first on the left, k first on the right.
    const int first = lane & 8, second = (lane & 16) / 2, line = lane & 7, row = RIGHT ? second : first,
              k = RIGHT ? first : second;
    // FP8 comes as pairs, and only along k.
    const int own = ALONG_K ? (row + line) * PITCH + k * 2 / STAGED_SIZE : (k + line) * PITCH + row;
    return load_blocks<!ALONG_K>(shared_address(share + own) + offset * STAGED_SIZE);
}

DEVICE void multiply_halves(const Fragment &a, const Fragment &b, Pack<float, SUMS> &sums) {
    UNROLLED for (int half = 0; half < 2; half++) {
        float *c = sums.at + 4 * half;
#define MULTIPLY(type)                                                                                                 \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                                         \
        ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                                   \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                                               \
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * half]), "r"(b.at[2 * half + 1]))
        if constexpr (SAME<A_STAGED, bf16>) {
            MULTIPLY("bf16");
        } else {
            MULTIPLY("f16");
        }
    }
}

// FP8 is decoded here, since its own instruction keeps fewer bits than f32 in its sums. The order of k
// is then another, but the same in both operands.
template <class A = A_STAGED, class B = B_STAGED>
DEVICE void multiply(const Fragment &a, const Fragment &b, Pack<float, SUMS> &sums) {
    if constexpr (sizeof(A) == 1) {
        const auto left = in_pairs<A>(a), right = in_pairs<B>(b);
        UNROLLED for (int which = 0; which < 2; which++) multiply_halves(left.at[which], right.at[which], sums);
    } else {
        multiply_halves(a, b, sums);
    }
}

DEVICE void multiply(const Fragment &a, const Fragment &b, Pack<int, SUMS> &sums) {
    UNROLLED for (int half = 0; half < 2; half++) {
        int *c = sums.at + 4 * half;
        asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
            : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * half]), "r"(b.at[2 * half + 1]));
    }
}

DEVICE void multiply(const Fragment &left, const Fragment &right, Pack<double, SUMS> &sums) {
    const auto a = bit_cast<Pack<double, 2>>(left), b = bit_cast<Pack<double, 2>>(right);
    UNROLLED for (int half = 0; half < 2; half++) {
        double *c = sums.at + 4 * half;
#if __CUDA_ARCH__ >= 900
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
            : "d"(a.at[0]), "d"(a.at[1]), "d"(b.at[half]));
#else
        UNROLLED for (int i = 0; i < 2; i++) {
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+d"(c[2 * i]), "+d"(c[2 * i + 1])
                : "d"(a.at[i]), "d"(b.at[half]));
        }
#endif
    }
}
