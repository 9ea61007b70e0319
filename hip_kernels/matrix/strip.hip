// How the pipeline reads its operands. A strip is 16 lines of a tile, over the steps of k that a wave gets from whole
// reads of 16 bytes a lane. That is one fragment or two. A lane's steps are not those that the instruction's manual
// gives it, which changes no sum, since both operands have the same order.

// A strip's reads and fragments, the groups of 16 lanes that hold different steps, and the strips along a line.
constexpr int READS = (sizeof(Fragment) + 15) / 16, FRAGMENTS = READS * 16 / sizeof(Fragment);
constexpr int GROUPS = MMA_K / OPERANDS, STRIPS = 8 / (READS * GROUPS);

// Where a thread's read number `i` along a line comes from, `line` lines into the share that starts at line `first`.
constexpr int reading(u32 thread, int first, int line, int i) {
    return moved(place(first + thread % 16, thread / 16 % GROUPS * 16), line, i * GROUPS * 16);
}

struct Strip {
    Fragment at[FRAGMENTS];
};

DEVICE Strip read_strip(int stage, int first, int line, int strip) {
    Dwords<4> pieces[READS];
    UNROLLED for (int i = 0; i < READS; i++) {
        const int from = reading(local_index(), first, line, strip * READS + i);
        pieces[i] = *reinterpret_cast<const Dwords<4> *>(shared<u8>() + stage + from);
    }
    return bit_cast<Strip>(pieces);
}
