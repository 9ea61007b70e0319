// RDNA 3's matrix instructions and their lane layout, as amd.hip takes them.

constexpr int OPERANDS = 16, MMA_K = 16;
DEVICE int sum_row(int lane, int r) { return 2 * r + lane / 16; }
#if STAGED_IS_F16
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#else
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#endif
