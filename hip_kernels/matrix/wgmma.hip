// Hopper's matrix instruction: four waves together multiply 64 rows by 256 columns of 16-bit inputs. It reads them
// from shared memory by itself, and runs while the waves go on. Each wave's sums lie as 16 fragments of mma_sync.hip
// do.

// A staged tile as the instruction reads it: in panels 128 bytes wide, where the eight pieces of each line
// are exchanged by the line's number. PITCH is right for steps of eight lines.
template <bool ALONG_K, int LINES, int LEN, int> struct Staging {
    static constexpr int PITCH = 64, PANEL = LINES * PITCH, SIZE = LINES * LEN, IS_TRANSPOSED = !ALONG_K;

    static DEVICE int at(int line, int along) {
        return along / PITCH * PANEL + line * PITCH + (along % PITCH ^ line % 8 * 8);
    }

    // From a row that is a multiple of 64, and `k` steps in. Its fields count 16 bytes: the address, the distances
    // between panels and between groups of eight lines, and then comes the kind of swizzle.
    static DEVICE u64 descriptor(const A_STAGED *tile, int row, int k) {
        const u32 address = shared_address(tile + (ALONG_K ? row * PITCH + k : row / PITCH * PANEL + k * PITCH));
        return address % (1 << 18) / 16 | u64(PANEL / 8) << 16 | u64(PITCH) << 32 | 1ull << 62;
    }
};

// Makes what this thread has staged visible to the instruction, once a barrier has followed.
DEVICE void release_tiles() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#define TWO(c, s) "+f"(sums[c].at[s]), "+f"(sums[c].at[s + 1])
#define FRAGMENT(c) TWO(c, 0), TWO(c, 2), TWO(c, 4), TWO(c, 6)
#define FRAGMENTS(c) FRAGMENT(c), FRAGMENT(c + 1), FRAGMENT(c + 2), FRAGMENT(c + 3)
#define MULTIPLY(type)                                                                                                 \
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type " {"                                     \
                 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"                      \
                 "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,"            \
                 "%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,"            \
                 "%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,"            \
                 "%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,"  \
                 "%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"           \
                 "}, %128, %129, 1, 1, 1, %130, %131;"                                                                 \
                 : FRAGMENTS(0), FRAGMENTS(4), FRAGMENTS(8), FRAGMENTS(12)                                             \
                 : "l"(a), "l"(b), "n"(Left::IS_TRANSPOSED), "n"(Right::IS_TRANSPOSED)                                 \
                 : "memory")

// Starts the products of one whole tile, for the wave whose share starts at `row`.
template <class Left, class Right>
DEVICE void begin_products(const A_STAGED *left, int row, const A_STAGED *right, Sums (&sums)[16]) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLLED for (int k = 0; k < TILE_K; k += 16) {
        const u64 a = Left::descriptor(left, row / 64 * 64, k), b = Right::descriptor(right, 0, k);
        if constexpr (SAME<A_STAGED, bf16>) {
            MULTIPLY("bf16");
        } else {
            MULTIPLY("f16");
        }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Returns when the products of at most N tiles are still under way.
template <int N> DEVICE void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(N) : "memory"); }
