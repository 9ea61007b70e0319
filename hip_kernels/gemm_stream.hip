// D = epilogue(A B) for a few rows of A, at the speed that memory delivers B. A workgroup writes a tile four rows high.
//
// Nothing is staged: a thread takes blocks of four columns by four steps of k straight into registers,
// with A coming from cache. The threads that share columns split k, and add their sums at the end in a fixed order.

constexpr int QUADS_ACROSS = TILE_N / 4, LANES = TILE_K / 4;
static_assert(TILE_M == 4, "a block has four rows");

// Four rows by four steps of k, as the runs that lie together in memory.
template <class Input, bool ALONG_K> struct Block {
    Pack<Input, 4> runs[4] = {};

    template <bool RAGGED, class Cursor> DEVICE void fetch(Cursor &cursor, int left) {
        UNROLLED for (int i = 0; i < 4; i++)
            cursor.template read<RAGGED>(runs[i], ALONG_K ? i : 0, ALONG_K ? 0 : i, left);
        cursor.advance();
    }

    DEVICE Num at(int row, int k) const { return (ALONG_K ? runs[row].at[k] : runs[k].at[row]).widen(); }
};

typedef Cursor<A_TYPE, A_ALONG_K, A_WIDE> Left;
typedef Cursor<B_TYPE, B_ALONG_K, B_WIDE> Right;

// Adds the products of COUNT blocks, whose loads from B are all in flight at once. If RAGGED, only `left` steps lie
// within k.
template <int COUNT, bool RAGGED> DEVICE void add_blocks(Left &a, Right &b, Quad (&sums)[TILE_M], int left) {
    Block<B_TYPE, B_ALONG_K> columns[COUNT];
    UNROLLED for (int i = 0; i < COUNT; i++) columns[i].template fetch<RAGGED>(b, left);
    UNROLLED for (int i = 0; i < COUNT; i++) {
        Block<A_TYPE, A_ALONG_K> rows;
        rows.template fetch<RAGGED>(a, left);
        UNROLLED for (int j = 0; j < 4 * 4 * 4; j++) {
            const int k = j / 16, r = j / 4 % 4, c = j % 4;
            sums[r].at[c] = multiply_add(rows.at(r, k), columns[i].at(c, k), sums[r].at[c]);
        }
    }
}

// The thread with these columns and this share of k. Neighbours follow B's lines.
DEVICE int thread(int column, int share) { return B_ALONG_K ? column * LANES + share : share * QUADS_ACROSS + column; }

KERNEL run(const Params p) {
    const Tile tile = tile_of(p);
    if (tile.result >= p.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const int local = local_index(), column = B_ALONG_K ? local / LANES : local % QUADS_ACROSS;
    int k = 4 * (B_ALONG_K ? local % LANES : local / QUADS_ACROSS);
    Left a(p.a, stretch.a, tile.row, p.m, 0, stretch.first + k);
    Right b(p.b, stretch.b, tile.col, p.n, 4 * column, stretch.first + k);
    Quad sums[TILE_M] = {};
    ROLLED for (; k + TILE_K + 4 <= stretch.len; k += 2 * TILE_K) add_blocks<2, false>(a, b, sums, 0);
    ROLLED for (; k < stretch.len; k += TILE_K) add_blocks<1, true>(a, b, sums, stretch.len - k);

    static_assert(4 * THREADS * sizeof(Quad) <= SHARED_BYTES, "every thread's sums fit");
    Quad *const partial = shared<Quad>();
    UNROLLED for (int r = 0; r < 4; r++) partial[r * THREADS + local] = sums[r];
    barrier();
    if (local >= 4 * QUADS_ACROSS) return;
    const int row = local / QUADS_ACROSS, own = local % QUADS_ACROSS;
    Quad sum = {};
    _Pragma("unroll 8") for (int i = 0; i < LANES; i++) {
        // Each starts elsewhere, to keep off the others' banks.
        const Quad term = partial[row * THREADS + thread(own, (own + i) % LANES)];
        UNROLLED for (int c = 0; c < 4; c++) sum.at[c] += term.at[c];
    }
    Output(p, tile.result).store_quad(tile.row + row, tile.col + 4 * own, sum);
}
