// What a kernel's text sees on the double in place of AMD's compiler built-ins.
#pragma once

#define __global__
#define __device__
#define __shared__
// Turns the kernels' `extern u8 shared_memory[]` into a pointer that follows the running workgroup.
#define shared_memory (*double_shared_memory)

// gfx950 has gfx942's instructions, and deeper ones.
enum class DoubleFamily { Mfma, MfmaGfx950, DeepMfma, WmmaGfx11, WmmaGfx12 };
// gfx942 reads Fp8 and Bf8 as FNUZ, and the others as OCP.
enum class DoubleType { F64, F32, F16, Bf16, Fp8, Bf8, Fp4, I8 };

struct DoubleInstruction {
    DoubleFamily family;
    DoubleType a, b;
    // A lane's scales of A and B, as exponents.
    int scales[2] = {127, 127};
};

// What a buffer descriptor says.
struct DoubleBuffer {
    const void *base;
    unsigned stride, records, format;
};

extern "C" {
unsigned double_index(int which);
void double_barrier();
unsigned long long double_ballot(bool vote, int wave);
// Fails unless every lane of the wave has the same value, which is all that the kernels ask of the instruction.
int double_first_lane(int value);
// Checks a buffer load against its descriptor and the allocations, and does it.
void double_buffer_load(DoubleBuffer buffer, unsigned own, unsigned common, void *to, unsigned bytes);
// Lets other threads run before an atomic access, and checks its address.
void double_atomic(const void *address, unsigned bytes, bool writes);
void double_multiply(DoubleInstruction instruction, const void *a, const void *b, void *sums);
}

#define __builtin_amdgcn_workitem_id_x() double_index(0)
#define __builtin_amdgcn_workgroup_id_x() double_index(1)
#define __builtin_amdgcn_workgroup_id_y() double_index(2)
#define __builtin_amdgcn_fence(...)
#define __builtin_amdgcn_sched_barrier(mask)
#define __builtin_amdgcn_readfirstlane(value) double_first_lane(value)
#define __builtin_amdgcn_s_barrier() double_barrier()
#define __builtin_amdgcn_ballot_w32(vote) double_ballot(vote, 32)
#define __builtin_amdgcn_ballot_w64(vote) double_ballot(vote, 64)

// V_PERM_B32, for choices up to 7. The higher ones, which give signs and constants, are not modelled.
inline unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned choice) {
    if (choice & 0xf8f8f8f8) __builtin_trap();
    const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
    unsigned result = 0;
    for (int shift = 0; shift < 32; shift += 8) result |= (bytes >> 8 * (choice >> shift & 7) & 0xff) << shift;
    return result;
}

template <unsigned BYTES> auto double_loaded(DoubleBuffer buffer, unsigned own, unsigned common) {
    struct {
        char bytes[BYTES];
    } loaded;
    double_buffer_load(buffer, own, common, &loaded, BYTES);
    return loaded;
}

#define __builtin_amdgcn_make_buffer_rsrc(base, stride, records, format)                                               \
    DoubleBuffer { base, stride, records, format }
#define __builtin_amdgcn_raw_buffer_load_b64(buffer, own, common, cache) double_loaded<8>(buffer, own, common)
#define __builtin_amdgcn_raw_buffer_load_b128(buffer, own, common, cache) double_loaded<16>(buffer, own, common)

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
#define DOUBLE_SIGNED(family, a_is_signed, a, b_is_signed, b, c, clamps)                                               \
    (a_is_signed && b_is_signed && !clamps ? void() : __builtin_trap(), DOUBLE_CALL(family, I8, I8, a, b, c))

// A target has only its own instructions.
#if defined(DOUBLE_gfx950)
#define __builtin_amdgcn_mfma_f32_16x16x32_f16(...) DOUBLE_CALL(DeepMfma, F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16(...) DOUBLE_CALL(DeepMfma, Bf16, Bf16, __VA_ARGS__)
// LLVM takes scales of constant zero to mean none. Formats 2 and 3 have six bits, and are not modelled.
template <int A, int B, int BYTES> DoubleInstruction double_f8f6f4(bool is_scaled, int scale_a, int scale_b) {
    static_assert((A | B) / 2 % 2 == 0 && BYTES == 0, "only 4 or 8 bits, and a scale in the low byte");
    const auto type = [](int format) {
        return format == 4 ? DoubleType::Fp4 : format ? DoubleType::Bf8 : DoubleType::Fp8;
    };
    return {
        DoubleFamily::DeepMfma, type(A), type(B), {is_scaled ? scale_a & 255 : 127, is_scaled ? scale_b & 255 : 127}};
}
#define __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, of_a, of_b, byte_a, scale_a, byte_b, scale_b)        \
    double_instruction(                                                                                                \
        double_f8f6f4<of_a, of_b, byte_a | byte_b>(sizeof #scale_a #scale_b > sizeof "00", scale_a, scale_b), a, b, c)
#define DOUBLE_MFMA(...) DOUBLE_CALL(MfmaGfx950, __VA_ARGS__)
#elif defined(DOUBLE_gfx942)
#define DOUBLE_MFMA(...) DOUBLE_CALL(Mfma, __VA_ARGS__)
#endif

#if defined(DOUBLE_MFMA)
#define __builtin_amdgcn_mfma_f64_16x16x4f64(...) DOUBLE_MFMA(F64, F64, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(...) DOUBLE_MFMA(F32, F32, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(...) DOUBLE_MFMA(F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(...) DOUBLE_MFMA(Bf16, Bf16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(...) DOUBLE_MFMA(Fp8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(...) DOUBLE_MFMA(Fp8, Bf8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(...) DOUBLE_MFMA(Bf8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(...) DOUBLE_MFMA(Bf8, Bf8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(...) DOUBLE_MFMA(I8, I8, __VA_ARGS__)
#elif defined(DOUBLE_gfx1100)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(...) DOUBLE_SIGNED(WmmaGfx11, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(...) DOUBLE_CALL(WmmaGfx11, F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(...) DOUBLE_CALL(WmmaGfx11, Bf16, Bf16, __VA_ARGS__)
#elif defined(DOUBLE_gfx1201)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(...) DOUBLE_SIGNED(WmmaGfx12, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, F16, F16, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Bf16, Bf16, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Fp8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Fp8, Bf8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Bf8, Fp8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12(...) DOUBLE_CALL(WmmaGfx12, Bf8, Bf8, __VA_ARGS__)
#endif
