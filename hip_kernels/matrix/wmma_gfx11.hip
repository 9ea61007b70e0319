// RDNA 3's matrix instructions and their lane layout, as amd.hip takes them.

constexpr int OPERANDS = 16, MMA_K = 16;
DEVICE int sum_row(int lane, int r) { return 2 * r + lane / 16; }
#if STAGED_IS_F16
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#elif STAGED_IS_I8
typedef int Operand __attribute__((vector_size(16)));
// Both are signed, and nothing is clamped.
#define INSTRUCTION(a, b, c) __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, false)
#else
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#endif
