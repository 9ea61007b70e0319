// CDNA's matrix instructions and their lane layout, as amd.hip takes them.

#if STAGED_IS_I8
constexpr int OPERANDS = INTEGER_DEPTH / 4;
#else
constexpr int OPERANDS = STAGED_SIZE > 2 ? 1 : 8 / STAGED_SIZE;
#endif
constexpr int MMA_K = 4 * OPERANDS;
DEVICE int sum_row(int lane, int r) { return STAGED_SIZE == 8 ? 4 * r + lane / 16 : 4 * (lane / 16) + r; }
#if STAGED_IS_F64
typedef double Operand;
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, 0, 0, 0)
#elif STAGED_IS_F32
typedef float Operand;
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0)
#elif STAGED_IS_F16
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif STAGED_IS_BF16
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0)
#elif STAGED_IS_I8 && INTEGER_DEPTH == 16
typedef int Operand;
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, c, 0, 0, 0)
#elif STAGED_IS_I8
typedef i64 Operand;
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, 0, 0, 0)
#else
typedef i64 Operand;
#define INSTRUCTION(a, b, c) BY_FP8_TYPES(__builtin_amdgcn_mfma_f32_16x16x32_, , a, b, c, 0, 0, 0)
#endif
