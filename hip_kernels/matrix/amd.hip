// The fragments of AMD's instructions. A lane holds one row of each operand and one column of the sums. Its family
// gives INSTRUCTION, its depth MMA_K, and the OPERANDS that a lane holds of each input.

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

DEVICE void multiply(const Fragment &a, const Fragment &b, Sums &sums) {
    VECTOR(Result, Accumulator, SUMS);
    sums = bit_cast<Sums>(Result(INSTRUCTION(a, b, bit_cast<Result>(sums))));
}
