// What both of NVIDIA's instructions share: where a lane's sums lie, and how operands reach registers.

#if SWAPS_OPERANDS
// B is the instruction's left operand, and neighbouring columns of its right one are four rows of A apart.
DEVICE int sum_row(int lane, int r) { return lane % 4 + (r & 1) * 4 + (r & 4) * 2; }
DEVICE int sum_col(int lane, int r) { return lane / 4 + (r & 2) * 4; }
#else
DEVICE int sum_row(int lane, int r) { return lane / 4 + (r & 2) * 4; }
DEVICE int sum_col(int lane, int r) { return lane % 4 * 2 + (r & 1) + (r & 4) * 2; }
#endif

// Puts this thread's uses of shared memory before those of Hopper's instruction and copy engine, once a barrier has
// followed.
DEVICE void release_tiles() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Four blocks of 8 by 8 halves from shared memory. Each lane names one line of one block.
template <bool TRANSPOSED> DEVICE Pack<u32, 4> load_blocks(u32 address) {
    Pack<u32, 4> blocks;
#define LOAD(how)                                                                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];"                                \
                 : "=r"(blocks.at[0]), "=r"(blocks.at[1]), "=r"(blocks.at[2]), "=r"(blocks.at[3])                      \
                 : "r"(address))
    if constexpr (TRANSPOSED) {
        LOAD(".trans");
    } else {
        LOAD("");
    }
    return blocks;
}

// Four words of FP8 as f16: the first pair of each word, and then the second.
template <class T> DEVICE Pack<Pack<u32, 4>, 2> in_pairs(const Pack<u32, 4> &words) {
    const auto all = bit_cast<Pack<u32, 8>>(decoded<f16>(bit_cast<Pack<T, 16>>(words)));
    return {{{{all.at[0], all.at[2], all.at[4], all.at[6]}}, {{all.at[1], all.at[3], all.at[5], all.at[7]}}}};
}
