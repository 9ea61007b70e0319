// What a kernel's text sees on the double in place of AMD's compiler built-ins.
#pragma once

#define __global__
#define __device__
#define __shared__
// Turns the kernels' `extern u8 shared_memory[]` into a pointer that follows the running workgroup.
#define shared_memory (*double_shared_memory)

enum class DoubleFamily { Mfma, WmmaGfx11, WmmaGfx12 };
// gfx942 reads Fp8 and Bf8 as FNUZ, and gfx12 as OCP.
enum class DoubleType { F64, F32, F16, Bf16, Fp8, Bf8 };

struct DoubleInstruction {
    DoubleFamily family;
    DoubleType a, b;
};

extern "C" {
unsigned double_index(int which);
void double_barrier();
unsigned long long double_ballot(bool vote, int wave);
// Lets other threads run before an atomic access, and checks its address.
void double_atomic(const void *address, unsigned bytes, bool writes);
void double_multiply(DoubleInstruction instruction, const void *a, const void *b, void *sums);
}

#define __builtin_amdgcn_workitem_id_x() double_index(0)
#define __builtin_amdgcn_workgroup_id_x() double_index(1)
#define __builtin_amdgcn_workgroup_id_y() double_index(2)
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_s_barrier() double_barrier()
#define __builtin_amdgcn_ballot_w32(vote) double_ballot(vote, 32)
#define __builtin_amdgcn_ballot_w64(vote) double_ballot(vote, 64)

template <class T, class Update>
__attribute__((no_sanitize_address, noinline)) T double_update(T *word, Update update) {
    double_atomic(word, sizeof(T), true);
    const T old = *word;
    *word = update(old);
    return old;
}

template <class T> __attribute__((no_sanitize_address, noinline)) T double_load(const T *word) {
    double_atomic(word, sizeof(T), false);
    return *word;
}

#define __hip_atomic_load(word, order, scope) double_load(word)
#define __hip_atomic_store(word, value, order, scope) double_update(word, [=](auto) { return value; })
#define __hip_atomic_fetch_add(word, value, order, scope) double_update(word, [=](auto old) { return old + value; })
#define __hip_atomic_fetch_max(word, value, order, scope)                                                              \
    double_update(word, [=](auto old) { return old > value ? old : value; })
#define __hip_atomic_fetch_min(word, value, order, scope)                                                              \
    double_update(word, [=](auto old) { return old < value ? old : value; })

template <class Operand, class Sums>
Sums double_instruction(DoubleInstruction instruction, Operand a, Operand b, Sums sums) {
    double_multiply(instruction, &a, &b, &sums);
    return sums;
}

#define DOUBLE_CALL(family, left, right, a, b, c, ...)                                                                 \
    double_instruction(DoubleInstruction{DoubleFamily::family, DoubleType::left, DoubleType::right}, a, b, c)

// A target has only its own instructions.
#if defined(DOUBLE_gfx942)
#define __builtin_amdgcn_mfma_f64_16x16x4f64(...) DOUBLE_CALL(Mfma, F64, F64, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(...) DOUBLE_CALL(Mfma, F32, F32, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(...) DOUBLE_CALL(Mfma, F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(...) DOUBLE_CALL(Mfma, Bf16, Bf16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(...) DOUBLE_CALL(Mfma, Fp8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(...) DOUBLE_CALL(Mfma, Fp8, Bf8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(...) DOUBLE_CALL(Mfma, Bf8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(...) DOUBLE_CALL(Mfma, Bf8, Bf8, __VA_ARGS__)
#elif defined(DOUBLE_gfx1100)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(...) DOUBLE_CALL(WmmaGfx11, F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(...) DOUBLE_CALL(WmmaGfx11, Bf16, Bf16, __VA_ARGS__)
#elif defined(DOUBLE_gfx1201)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Bf16, Bf16, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Fp8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Fp8, Bf8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Bf8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Bf8, Bf8, __VA_ARGS__)
#endif
