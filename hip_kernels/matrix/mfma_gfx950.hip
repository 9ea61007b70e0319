// CDNA 4's deeper matrix instructions, which have twice the rate of those in mfma.hip, as amd.hip takes them.

constexpr int OPERANDS = STAGED_SIZE == 1 ? 32 : 8, MMA_K = 4 * OPERANDS;
DEVICE int sum_row(int lane, int r) { return 4 * (lane / 16) + r; }
#if STAGED_IS_F16
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0)
#elif STAGED_IS_BF16
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, c, 0, 0, 0)
#else
typedef int Operand __attribute__((vector_size(32)));
// Each operand's format is 0 for E4M3 and 1 for E5M2. Scales of constant zero select the unscaled instruction.
#define INSTRUCTION(a, b, c)                                                                                           \
    __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, IS_BF8<A_STAGED>, IS_BF8<B_STAGED>, 0, 0, 0, 0)
#endif
