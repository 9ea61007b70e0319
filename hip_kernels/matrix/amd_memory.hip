// What the pipeline asks of an AMD card and its compiler, beside the matrix instruction.

// N words from `base + own + common`, where only `own` differs between lanes. The address then takes one register and
// no vector arithmetic. The caller keeps it in bounds, since the descriptor has no limit.
template <int N> DEVICE Dwords<N> load_buffer(const u8 *base, u32 own, u32 common) {
    // The descriptor's last word: plain 32-bit data, as CDNA and as RDNA 3 and 4 encode that.
    constexpr int FORMAT = WAVE == 64 ? 0x00020000 : 0x31004000;
    const auto buffer = __builtin_amdgcn_make_buffer_rsrc(const_cast<u8 *>(base), 0, 0xffffffff, FORMAT);
    if constexpr (N == 4) {
        return bit_cast<Dwords<N>>(__builtin_amdgcn_raw_buffer_load_b128(buffer, own, common, 0));
    } else {
        return bit_cast<Dwords<N>>(__builtin_amdgcn_raw_buffer_load_b64(buffer, own, common, 0));
    }
}

// Orders shared memory alone. On RDNA, `barrier` would also wait for every load in flight, and empty a cache.
DEVICE void shared_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// The compiler moves no instruction across this. Left alone, it puts each load next to its use to save registers.
DEVICE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

// The same value, of which the compiler then knows nothing. What is computed from it stays where it is written, and
// does not wait in a register for the length of a loop.
template <class T> DEVICE T opaque(T value) {
    asm volatile("" : "+v"(value));
    return value;
}
