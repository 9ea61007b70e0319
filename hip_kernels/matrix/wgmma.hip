// Hopper's matrix instruction: four waves together multiply 64 rows by SHARE_N columns of 16-bit inputs, or of int8. It
// reads them from shared memory by itself, and runs while the waves go on. Each wave's sums lie as fragments of
// mma_sync.hip do.

// Lines of 128 bytes from `offset` bytes past `start`, where the eight pieces of each line are exchanged by the line's
// number. The fields count 16 bytes: the address, the distances between panels and between groups of eight lines, and
// the kind of swizzle.
DEVICE u64 descriptor(const void *start, int offset, int panel_bytes = 0) {
    return shared_address(start) % (1 << 18) / 16 + (offset / 16 | panel_bytes / 16 << 16) | 64ull << 32 | 1ull << 62;
}

// A staged tile as the instruction reads it: in panels 128 bytes wide, where the eight pieces of each line
// are exchanged by the line's number. PITCH is right for steps of eight lines.
template <bool ALONG_K, int LINES, int LEN, int> struct Staging {
    static constexpr int PITCH = 128 / STAGED_SIZE, PANEL = LINES * PITCH, SIZE = LINES * LEN, IS_TRANSPOSED = !ALONG_K;

    static DEVICE int at(int line, int along) {
        return along / PITCH * PANEL + line * PITCH + (along % PITCH ^ line % 8 * 8);
    }

    // From a row that is a multiple of 64, and `k` steps in.
    static DEVICE u64 from(const A_STAGED *tile, int row, int k) {
        return descriptor(tile + (ALONG_K ? row * PITCH : row / PITCH * PANEL), STAGED_SIZE * (ALONG_K ? k : k * PITCH),
                          STAGED_SIZE * PANEL);
    }
};

#if STAGED_IS_I8
#define ONE(c, s) "+r"(sums[c].at[s])
#else
#define ONE(c, s) "+f"(sums[c].at[s])
#endif
#define TWO(c, s) ONE(c, s), ONE(c, s + 1)
#define FRAGMENT(c) TWO(c, 0), TWO(c, 2), TWO(c, 4), TWO(c, 6)
#define FRAGMENTS(c) FRAGMENT(c), FRAGMENT(c + 1), FRAGMENT(c + 2), FRAGMENT(c + 3)
#define FIRST_32                                                                                                       \
    "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define FIRST_64                                                                                                       \
    FIRST_32                                                                                                           \
    ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define FIRST_128                                                                                                      \
    FIRST_64                                                                                                           \
    ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define INSTRUCTION(cols, type, operands, ...)                                                                         \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #cols "k16.f32." type "." type " {" operands                      \
                 : __VA_ARGS__                                                                                         \
                 : "l"(a), "l"(b), "n"(Left::IS_TRANSPOSED), "n"(Right::IS_TRANSPOSED)                                 \
                 : "memory")
#if STAGED_IS_I8
#define MULTIPLY(type)                                                                                                 \
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {" FIRST_128 "}, %128, %129, 1;"                   \
                 : FRAGMENTS(0), FRAGMENTS(4), FRAGMENTS(8), FRAGMENTS(12)                                             \
                 : "l"(a), "l"(b)                                                                                      \
                 : "memory")
#elif SHARE_N == 64
#define MULTIPLY(type) INSTRUCTION(64, type, FIRST_32 "}, %32, %33, 1, 1, 1, %34, %35;", FRAGMENTS(0))
#elif SHARE_N == 128
#define MULTIPLY(type) INSTRUCTION(128, type, FIRST_64 "}, %64, %65, 1, 1, 1, %66, %67;", FRAGMENTS(0), FRAGMENTS(4))
#else
#define MULTIPLY(type)                                                                                                 \
    INSTRUCTION(256, type, FIRST_128 "}, %128, %129, 1, 1, 1, %130, %131;", FRAGMENTS(0), FRAGMENTS(4), FRAGMENTS(8),  \
                FRAGMENTS(12))
#endif

// Products are started in groups, between these two.
DEVICE void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void close_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Keeps the compiler from reading these sums before the wait that precedes this.
template <int N> DEVICE void settle(Sums (&sums)[N]) {
    UNROLLED for (int i = 0; i < N * SUMS; i++) asm volatile("" : ONE(i / SUMS, i % SUMS)::"memory");
}

// Starts the products of one whole tile, for the wave whose share starts at `row`.
template <class Left, class Right>
DEVICE void begin_products(const A_STAGED *left, int row, const A_STAGED *right, Sums (&sums)[ACROSS]) {
    open_products();
    UNROLLED for (int k = 0; k < TILE_K; k += 32 / STAGED_SIZE) {
        const u64 a = Left::from(left, row / 64 * 64, k), b = Right::from(right, 0, k);
        if constexpr (SAME<A_STAGED, bf16>) {
            MULTIPLY("bf16");
        } else {
            MULTIPLY("f16");
        }
    }
    close_products();
}

// Returns when the products of at most N tiles are still under way.
template <int N> DEVICE void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(N) : "memory"); }
