// The fragments of AMD's instructions. A lane holds one row of each operand and one column of the sums. Its family
// gives INSTRUCTION, its OPERANDS, and the step of k of each, where `g` numbers the lane's group of 16.

// The built-ins take FP8 and bf16 as integers, and call the two FP8 types fp8 and bf8.
template <class T> constexpr bool IS_BF8 = SAME<T, e5m2> || SAME<T, e5m2fnuz>;
#define VECTOR(name, type, len) typedef type name __attribute__((vector_size(sizeof(type) * (len))))
#define BY_FP8_TYPES(prefix, suffix, ...)                                                                              \
    (IS_BF8<A_STAGED>                                                                                                  \
         ? (IS_BF8<B_STAGED> ? prefix##bf8_bf8##suffix(__VA_ARGS__) : prefix##bf8_fp8##suffix(__VA_ARGS__))            \
         : (IS_BF8<B_STAGED> ? prefix##fp8_bf8##suffix(__VA_ARGS__) : prefix##fp8_fp8##suffix(__VA_ARGS__)))

#if STAGED_IS_F16
VECTOR(Operand, _Float16, OPERANDS);
#elif STAGED_IS_BF16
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
