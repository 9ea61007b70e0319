// RDNA 4's matrix instructions and their lane layout, as amd.hip takes them.

constexpr int OPERANDS = 8, MMA_K = 16;
DEVICE int sum_row(int lane, int r) { return 8 * (lane / 16) + r; }
#if STAGED_IS_F16
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#elif STAGED_IS_BF16
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#elif STAGED_IS_I8
typedef int Operand __attribute__((vector_size(8)));
// Both are signed, and nothing is clamped.
#define INSTRUCTION(a, b, c) __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, false)
#else
typedef int Operand __attribute__((vector_size(8)));
#define INSTRUCTION(a, b, c) BY_FP8_TYPES(__builtin_amdgcn_wmma_f32_16x16x16_, _w32_gfx12, a, b, c)
#endif
