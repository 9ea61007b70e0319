// The matrix instruction: sums[16][16] += left[16][MMA_K] * right[16][MMA_K]^T, by one wave, on inputs
// staged as A_STAGED and B_STAGED.
//
// A target supplies `Fragment`, `load_fragment` from a staged tile, `multiply`, and the row and column
// of each of a lane's SUMS; or else wgmma.hip takes the place of the first three. A staged tile has k along
// its lines if ALONG_K, and across them otherwise.

constexpr int STAGED_SIZE = sizeof(A_STAGED), SUMS = 16 * 16 / WAVE;
typedef Pack<Num, SUMS> Sums;

// A piece of an input as the type that it is staged in. Every FP8 value is exact in f16 and bf16.
template <class Staged, class T, int N> DEVICE Pack<Staged, N> decoded(const Pack<T, N> &piece) {
    if constexpr (SAME<Staged, T>) {
        return piece;
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 890
    } else if constexpr (SAME<T, e4m3> || SAME<T, e5m2>) {
        const auto words = bit_cast<Pack<u32, N / 4>>(piece);
        Pack<u32, N / 2> halves;
        UNROLLED for (int j = 0; j < N / 4; j++) {
#define DECODE(type)                                                                                                   \
    asm("{ .reg .b16 x, y; mov.b32 {x, y}, %2; cvt.rn.f16x2." type " %0, x; cvt.rn.f16x2." type " %1, y; }"            \
        : "=r"(halves.at[2 * j]), "=r"(halves.at[2 * j + 1])                                                           \
        : "r"(words.at[j]))
            if constexpr (SAME<T, e4m3>) {
                DECODE("e4m3x2");
            } else {
                DECODE("e5m2x2");
            }
        }
        return bit_cast<Pack<Staged, N>>(halves);
#endif
    } else {
        Pack<Staged, N> staged;
        UNROLLED for (int j = 0; j < N; j++) staged.at[j] = Staged::narrow(piece.at[j].widen());
        return staged;
    }
}

#ifdef __CUDACC_RTC__
DEVICE int sum_row(int lane, int r) { return lane / 4 + (r & 2) * 4; }
DEVICE int sum_col(int lane, int r) { return lane % 4 * 2 + (r & 1) + (r & 4) * 2; }
#endif

#ifdef MMA_SYNC

constexpr int MMA_K = 32 / STAGED_SIZE;
typedef Pack<u32, 4> Fragment;

template <bool RIGHT, bool ALONG_K, int PITCH, class T> DEVICE Fragment load_fragment(const T *share, int offset) {
    const int lane = local_index() % WAVE;
    if constexpr (STAGED_SIZE == 8) {
        const T *own = share + offset + (ALONG_K ? lane / 4 * PITCH + lane % 4 : lane % 4 * PITCH + lane / 4);
        return bit_cast<Fragment>(Pack<T, 2>{{own[0], own[ALONG_K ? 8 * PITCH : 8]}});
    }
    // Four 8x8 blocks, in the order that puts each instruction's operands in adjacent registers: rows
    // first on the left, k first on the right. Each lane names one line of one block.
    const int first = lane & 8, second = (lane & 16) / 2, line = lane & 7, row = RIGHT ? second : first,
              k = RIGHT ? first : second;
    // FP8 comes as pairs, and only along k.
    const int own = ALONG_K ? (row + line) * PITCH + k * 2 / STAGED_SIZE : (k + line) * PITCH + row;
    const u32 address = shared_address(share + own) + offset * STAGED_SIZE;
    Fragment f;
#define LOAD(how)                                                                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];"                                \
                 : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3])                                          \
                 : "r"(address))
    if constexpr (ALONG_K) {
        LOAD("");
    } else {
        LOAD(".trans");
    }
    return f;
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

// The first or the second pair in each word of a fragment of FP8, as f16.
template <class T> DEVICE Fragment pairs(const Fragment &fragment, int which) {
    const auto all = bit_cast<Pack<u32, 8>>(decoded<f16>(bit_cast<Pack<T, 16 / sizeof(T)>>(fragment)));
    return {{all.at[which], all.at[2 + which], all.at[4 + which], all.at[6 + which]}};
}

// FP8 is decoded here, since its own instruction keeps fewer bits than f32 in its sums. The order of k
// is then another, but the same in both operands.
template <class A = A_STAGED, class B = B_STAGED>
DEVICE void multiply(const Fragment &a, const Fragment &b, Pack<float, SUMS> &sums) {
    if constexpr (sizeof(A) == 1) {
        UNROLLED for (int which = 0; which < 2; which++) multiply_halves(pairs<A>(a, which), pairs<B>(b, which), sums);
    } else {
        multiply_halves(a, b, sums);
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

#elif !defined(WGMMA)

// On AMD a lane holds one row of each operand and one column of the sums. `g` numbers its group of 16.
// The built-ins take FP8 and bf16 as integers, and call the two FP8 types fp8 and bf8.
template <class T> constexpr bool IS_BF8 = SAME<T, e5m2> || SAME<T, e5m2fnuz>;
#define VECTOR(name, type, len) typedef type name __attribute__((vector_size(sizeof(type) * (len))))
#define BY_FP8_TYPES(prefix, suffix, ...)                                                                              \
    (IS_BF8<A_STAGED>                                                                                                  \
         ? (IS_BF8<B_STAGED> ? prefix##bf8_bf8##suffix(__VA_ARGS__) : prefix##bf8_fp8##suffix(__VA_ARGS__))            \
         : (IS_BF8<B_STAGED> ? prefix##fp8_bf8##suffix(__VA_ARGS__) : prefix##fp8_fp8##suffix(__VA_ARGS__)))

#if defined(MFMA)
constexpr int OPERANDS = STAGED_SIZE > 2 ? 1 : 8 / STAGED_SIZE, MMA_K = 4 * OPERANDS;
DEVICE int operand_k(int g, int e) { return OPERANDS * g + e; }
DEVICE int sum_row(int lane, int r) { return STAGED_SIZE == 8 ? 4 * r + lane / 16 : 4 * (lane / 16) + r; }
#if defined(STAGED_f64)
typedef double Operand;
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, 0, 0, 0)
#elif defined(STAGED_f32)
typedef float Operand;
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0)
#elif defined(STAGED_f16)
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif defined(STAGED_bf16)
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0)
#else
typedef i64 Operand;
#define INSTRUCTION(a, b, c) BY_FP8_TYPES(__builtin_amdgcn_mfma_f32_16x16x32_, , a, b, c, 0, 0, 0)
#endif

#elif defined(WMMA_GFX11)
constexpr int OPERANDS = 16, MMA_K = 16;
DEVICE int operand_k(int, int e) { return e; }
DEVICE int sum_row(int lane, int r) { return 2 * r + lane / 16; }
#if defined(STAGED_f16)
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#else
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#endif

#elif defined(WMMA_GFX12)
constexpr int OPERANDS = 8, MMA_K = 16;
DEVICE int operand_k(int g, int e) { return STAGED_SIZE == 1 ? 8 * g + e : 8 * (e / 4) + 4 * g + e % 4; }
DEVICE int sum_row(int lane, int r) { return 8 * (lane / 16) + r; }
#if defined(STAGED_f16)
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#elif defined(STAGED_bf16)
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#else
VECTOR(Operand, int, 2);
#define INSTRUCTION(a, b, c) BY_FP8_TYPES(__builtin_amdgcn_wmma_f32_16x16x16_, _w32_gfx12, a, b, c)
#endif
#endif

#if defined(STAGED_f16)
VECTOR(Operand, _Float16, OPERANDS);
#elif defined(STAGED_bf16)
VECTOR(Operand, short, OPERANDS);
#endif

DEVICE int sum_col(int lane, int) { return lane % 16; }

typedef Operand Fragment;

// Every layout with several operands holds k in runs of four.
template <bool RIGHT, bool ALONG_K, int PITCH, class T> DEVICE Fragment load_fragment(const T *share, int offset) {
    constexpr int RUN = OPERANDS < 4 ? 1 : 4;
    const T *corner = share + offset;
    const int lane = local_index() % WAVE;
    Pack<T, OPERANDS> fragment;
    UNROLLED for (int e = 0; e < OPERANDS; e += RUN) {
        const int row = lane % 16, k = operand_k(lane / 16, e);
        Pack<T, RUN> run;
        if (ALONG_K) run = load<T, RUN>(corner + row * PITCH + k);
        UNROLLED for (int j = 0; j < RUN; j++) fragment.at[e + j] = ALONG_K ? run.at[j] : corner[(k + j) * PITCH + row];
    }
    return bit_cast<Fragment>(fragment);
}

DEVICE void multiply(const Fragment &a, const Fragment &b, Sums &sums) {
    VECTOR(Result, Num, SUMS);
    sums = bit_cast<Sums>(Result(INSTRUCTION(a, b, bit_cast<Result>(sums))));
}

#endif

#ifndef WGMMA
// A staged tile of LINES lines of LEN elements. 16 bytes of padding spread a fragment's lines over the banks.
template <bool ALONG_K, int LINES, int LEN> struct Staging {
    static constexpr int PITCH = LEN + 16 / STAGED_SIZE, SIZE = LINES * PITCH;

    static DEVICE int at(int line, int along) { return line * PITCH + along; }

    // The fragment `row` rows and `k` steps into the share that starts at row `first`.
    template <bool RIGHT> static DEVICE Fragment fragment(const A_STAGED *tile, int first, int row, int k) {
        const A_STAGED *const share = tile + (ALONG_K ? at(first, 0) : first);
        return load_fragment<RIGHT, ALONG_K, PITCH>(share, ALONG_K ? at(row, k) : at(k, row));
    }
};
#endif
