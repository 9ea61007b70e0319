// Everything that differs between AMD and NVIDIA, apart from the matrix instruction.
//
// hipRTC cannot include files, so the backend joins the files of a kernel into one text. Only compiler
// built-ins are used, since ROCm's own declarations change between releases. WAVE is the wave width.

typedef signed char i8;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

// Plain clang, without ROCm's headers.
#if defined(__HIP__) && !defined(__global__)
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#ifdef __CUDACC_RTC__
#define DEVICE __device__ __forceinline__
#define INLINED
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, RESIDENT) void
#else
#define INLINED __attribute__((always_inline))
#define DEVICE __device__ inline INLINED
#define KERNEL extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(THREADS, THREADS))) void
#endif

// Sized at launch, which is the only way past 48 KiB on NVIDIA. Hopper's swizzles go by the address.
#if WGMMA || BULK
extern __shared__ __attribute__((aligned(1024))) u8 shared_memory[];
#else
extern __shared__ __attribute__((aligned(16))) u8 shared_memory[];
#endif

template <class T> DEVICE T *shared() { return reinterpret_cast<T *>(&shared_memory[0]); }

// N elements that move as one access.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : alignof(T) > 16 ? alignof(T) : 16) Pack {
    T at[N];
};

// N words that move as one access. hipRTC takes a struct apart right behind its load, which waits for the load.
#ifdef __CUDACC_RTC__
template <int N> using Dwords = Pack<u32, N>;
#else
template <int N> struct VectorOfDwords {
    typedef u32 Type __attribute__((vector_size(4 * N)));
};
template <int N> using Dwords = typename VectorOfDwords<N>::Type;
#endif

template <class To, class From> DEVICE To bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From), "sizes differ");
    To to;
#ifdef __CUDACC_RTC__
    memcpy(&to, &from, sizeof to);
#else
    __builtin_memcpy(&to, &from, sizeof to);
#endif
    return to;
}

template <class T> DEVICE T least(T a, T b) { return a < b ? a : b; }

#ifdef __CUDACC_RTC__

DEVICE int local_index() { return threadIdx.x; }
DEVICE u32 group_x() { return blockIdx.x; }
DEVICE u32 group_y() { return blockIdx.y; }
DEVICE void barrier() { __syncthreads(); }
template <class T> DEVICE T uniform(const T &value) { return value; }
DEVICE bool wave_all(bool vote) { return __all_sync(0xffffffff, vote); }
DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE double multiply_add(double a, double b, double c) { return fma(a, b, c); }
DEVICE float square_root(float x) { return sqrtf(x); }
DEVICE double square_root(double x) { return sqrt(x); }
DEVICE float absolute(float x) { return fabsf(x); }
DEVICE float lesser_magnitude(float a, float b) { return fminf(fabsf(a), fabsf(b)); }
// NaN gives some number within the bounds.
DEVICE float clamped(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
// For a normal result.
DEVICE float exponential(float x) {
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
    return x;
}
// Within 2 ulp, for a divisor between 2^-126 and 2^126.
DEVICE float quick_divide(float a, float b) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
    return a * b;
}
// `x & mask ^ flip`. With two constants, the compiler would take two instructions.
DEVICE u32 masked_flip(u32 x, u32 mask, u32 flip) {
    asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(x) : "r"(mask), "r"(flip));
    return x;
}
// Each byte of `choice` picks one: 0 to 3 are the bytes of `low`, and 4 to 7 those of `high`.
DEVICE u32 permute(u32 high, u32 low, u32 choice) {
    return __byte_perm(low, high,
                       (choice & 7) | (choice >> 4 & 0x70) | (choice >> 8 & 0x700) | (choice >> 12 & 0x7000));
}

DEVICE u32 atomic_load(const u32 *word) {
    u32 value;
    asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}
DEVICE void atomic_store(u32 *word, u32 value) {
    asm volatile("st.relaxed.gpu.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}
DEVICE u64 atomic_load(const u64 *word) {
    u64 value;
    asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}
DEVICE void atomic_store(u64 *word, u64 value) {
    asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}
template <class T> DEVICE T shared_load(const T *word) { return *static_cast<const volatile T *>(word); }
template <class T> DEVICE void shared_store(T *word, T value) { *static_cast<volatile T *>(word) = value; }
// For memory that is read once, which then pushes nothing else out of the caches.
DEVICE u32 load_once(const u32 *word) {
    u32 value;
    asm volatile("ld.global.L1::no_allocate.u32 %0, [%1];" : "=r"(value) : "l"(word));
    return value;
}
DEVICE u64 load_once(const u64 *word) {
    u64 value;
    asm volatile("ld.global.L1::no_allocate.u64 %0, [%1];" : "=l"(value) : "l"(word));
    return value;
}
DEVICE u32 count_ones(u32 bits) { return __popc(bits); }
DEVICE u32 highest_bit(u32 bits) { return 31 - __clz(bits); }
DEVICE u32 atomic_add(u32 *word, u32 value) { return atomicAdd(word, value); }
DEVICE u32 atomic_min(u32 *word, u32 value) { return atomicMin(word, value); }
template <class T> DEVICE void atomic_max(T *word, T value) { atomicMax(word, value); }

DEVICE float from_half(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
DEVICE u16 half_bits(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#else

DEVICE int local_index() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 group_x() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 group_y() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// A value that every lane of the wave has, moved to scalar registers.
template <class T> DEVICE T uniform(const T &value) {
    int words[sizeof(T) / 4];
    __builtin_memcpy(words, &value, sizeof words);
    UNROLLED for (int &word : words) word = __builtin_amdgcn_readfirstlane(word);
    return bit_cast<T>(words);
}
#if WAVE == 64
DEVICE bool wave_all(bool vote) { return __builtin_amdgcn_ballot_w64(!vote) == 0; }
#else
DEVICE bool wave_all(bool vote) { return __builtin_amdgcn_ballot_w32(!vote) == 0; }
#endif
DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DEVICE double multiply_add(double a, double b, double c) { return __builtin_fma(a, b, c); }
DEVICE float square_root(float x) { return __builtin_sqrtf(x); }
DEVICE double square_root(double x) { return __builtin_sqrt(x); }
DEVICE float absolute(float x) { return __builtin_fabsf(x); }
DEVICE float lesser_magnitude(float a, float b) { return least(absolute(a), absolute(b)); }
DEVICE float clamped(float x, float low, float high) { return least(-least(-x, -low), high); }
DEVICE float exponential(float x) { return __builtin_expf(x); }
DEVICE float quick_divide(float a, float b) { return a / b; }
DEVICE u32 masked_flip(u32 x, u32 mask, u32 flip) { return (x & mask) ^ flip; }
DEVICE u32 permute(u32 high, u32 low, u32 choice) { return __builtin_amdgcn_perm(high, low, choice); }

// Agent scope, because an MI300 has a cache for each die and a narrower scope would poll a stale line.
template <class T> DEVICE T atomic_load(const T *word) {
    return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
template <class T> DEVICE void atomic_store(T *word, T value) {
    __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
// For words in shared memory that another wave writes with no barrier between.
template <class T> DEVICE T shared_load(const T *word) {
    return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}
template <class T> DEVICE void shared_store(T *word, T value) {
    __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}
DEVICE u32 load_once(const u32 *word) { return *word; }
DEVICE u64 load_once(const u64 *word) { return *word; }
DEVICE u32 count_ones(u32 bits) { return __builtin_popcount(bits); }
DEVICE u32 highest_bit(u32 bits) { return 31 - __builtin_clz(bits); }
DEVICE u32 atomic_add(u32 *word, u32 value) {
    return __hip_atomic_fetch_add(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
DEVICE u32 atomic_min(u32 *word, u32 value) {
    return __hip_atomic_fetch_min(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
template <class T> DEVICE void atomic_max(T *word, T value) {
    __hip_atomic_fetch_max(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

DEVICE float from_half(u16 bits) { return bit_cast<_Float16>(bits); }
DEVICE u16 half_bits(float value) { return bit_cast<u16>(static_cast<_Float16>(value)); }

#endif

DEVICE double clamped(double x, double low, double high) { return least(-least(-x, -low), high); }
DEVICE double quick_divide(double a, double b) { return a / b; }

// AMD has no built-in for this. x is n ln 2 plus a rest, on which the series is exact to f64.
DEVICE double exponential(double x) {
    const int n = x * 1.4426950408889634 + (x < 0 ? -0.5 : 0.5);
    const double rest =
        multiply_add(-double(n), 1.90821492927058770002e-10, multiply_add(-double(n), 6.93147180369123816490e-01, x));
    double series = 1;
    UNROLLED for (int term = 13; term > 0; term--) series = multiply_add(series, rest * (1.0 / term), 1.0);
    return series * bit_cast<double>(u64(n + 1023) << 52);
}

// On sm_90 and later, the kernels of short calls may start before the launch ahead of them has ended, which saves about
// 1.5 us. This waits for that launch's results, so every thread calls it before it touches global memory or returns.
DEVICE void follow_last_launch() {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Copies of 16 bytes straight into shared memory, where the target has them. They are grouped by
// `close_copies`, and `await_copies<N>` returns when at most N groups are still under way.
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
constexpr bool HAS_DIRECT_COPIES = true;
DEVICE u32 shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }
DEVICE void begin_copy(void *to, const void *from, bool wanted) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16; }" ::"r"(
                     shared_address(to)),
                 "l"(from), "r"(u32(wanted))
                 : "memory");
}
DEVICE void close_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int N> DEVICE void await_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(N) : "memory"); }
#else
constexpr bool HAS_DIRECT_COPIES = false;
DEVICE void begin_copy(void *to, const void *from, bool wanted);
DEVICE void close_copies() {}
template <int N> DEVICE void await_copies() {}
#endif
