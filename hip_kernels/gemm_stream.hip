// D = epilogue(A B) for a few rows of A, at the speed that memory delivers B.
//
// Nothing is staged: a thread takes blocks of four rows by four steps of k straight into registers, with A coming from
// cache. The threads that have the same share split k, and add their sums at the end in a fixed order.

constexpr int DOWN = SHARE_M / 4, ACROSS = SHARE_N / 4, ABREAST = TILE_N / SHARE_N;
static_assert(SLICE_K == 4 && DOWN * ACROSS <= 4 && 4 * THREADS * sizeof(Quad) <= SHARED_BYTES, "the sums fit");

// COUNT times four rows by four steps of k, as the runs that lie together in memory.
template <class Input, bool ALONG_K, int COUNT> struct Blocks {
    Pack<Input, 4> runs[COUNT][4] = {};

    template <bool RAGGED, class Cursor> DEVICE void fetch(Cursor &cursor, int left) {
        UNROLLED for (int block = 0; block < COUNT; block++) {
            UNROLLED for (int i = 0; i < 4; i++) {
                cursor.template read<RAGGED>(runs[block][i], 4 * block + (ALONG_K ? i : 0), ALONG_K ? 0 : i, left);
            }
        }
        cursor.advance();
    }

    DEVICE Num at(int row, int k) const {
        return (ALONG_K ? runs[row / 4][row % 4].at[k] : runs[row / 4][k].at[row % 4]).widen();
    }
};

// The tiles whose loads are in flight at once. AMD's compilers keep an address for each element that is loaded alone.
#ifdef KEEPS_ADDRESSES
constexpr int AT_ONCE = DOWN * ACROSS > 1 && !(A_WIDE && B_WIDE) ? 1 : 2;
#else
constexpr int AT_ONCE = 2;
#endif

typedef Cursor<A_TYPE, A_ALONG_K, A_WIDE> Left;
typedef Cursor<B_TYPE, B_ALONG_K, B_WIDE> Right;

// Adds the products of COUNT tiles, whose loads from B are all in flight at once. If RAGGED, only `left`
// steps lie within k.
template <int COUNT, bool RAGGED> DEVICE void add_blocks(Left &a, Right &b, Quad (&sums)[SHARE_M][ACROSS], int left) {
    Blocks<B_TYPE, B_ALONG_K, ACROSS> columns[COUNT];
    UNROLLED for (int i = 0; i < COUNT; i++) columns[i].template fetch<RAGGED>(b, left);
    UNROLLED for (int i = 0; i < COUNT; i++) {
        Blocks<A_TYPE, A_ALONG_K, DOWN> rows;
        rows.template fetch<RAGGED>(a, left);
        UNROLLED for (int j = 0; j < 4 * SHARE_M * SHARE_N; j++) {
            const int k = j / (SHARE_M * SHARE_N), r = j / SHARE_N % SHARE_M, c = j % SHARE_N;
            Num &sum = sums[r][c / 4].at[c % 4];
            sum = multiply_add(rows.at(r, k), columns[i].at(c, k), sum);
        }
    }
}

// The thread with this share of the tile and this slice of k. Neighbours follow B's lines.
DEVICE int thread(int share, int slice) { return B_ALONG_K ? share * SLICES + slice : slice * TEAM + share; }

// Adds COUNT slices that lie `apart` from `first` on. Each thread starts elsewhere, to keep off the others' banks.
template <int COUNT> DEVICE Quad add_slices(const Quad *partial, int share, int first, int apart, int start) {
    Quad sum = {};
    UNROLLED for (int i = 0; i < COUNT; i++) {
        const Quad term = partial[thread(share, first + (start + i) % COUNT * apart)];
        UNROLLED for (int c = 0; c < 4; c++) sum.at[c] += term.at[c];
    }
    return sum;
}

KERNEL run(const Params p) {
    follow_last_launch();
    const Tile tile = tile_of(p);
    if (tile.result >= p.results) return;
    const Stretch stretch = stretch_of(p, tile.result);
    const int local = local_index(), share = B_ALONG_K ? local / SLICES : local % TEAM;
    const int slice = B_ALONG_K ? local % SLICES : local / TEAM;
    int k = 4 * slice;
    Left a(p.a, stretch.a, tile.row, p.m, share / ABREAST * SHARE_M, stretch.first + k);
    Right b(p.b, stretch.b, tile.col, p.n, share % ABREAST * SHARE_N, stretch.first + k);
    Quad sums[SHARE_M][ACROSS] = {};
    ROLLED for (; k + (AT_ONCE - 1) * TILE_K + 4 <= stretch.len; k += AT_ONCE * TILE_K) {
        add_blocks<AT_ONCE, false>(a, b, sums, 0);
    }
    ROLLED for (; k < stretch.len; k += TILE_K) add_blocks<1, true>(a, b, sums, stretch.len - k);

    // Four neighbouring slices each add one row of a block. One thread for each row then adds what they made.
    Quad *const partial = shared<Quad>();
    Quad rows[DOWN * ACROSS];
    UNROLLED for (int block = 0; block < DOWN * ACROSS; block++) {
        UNROLLED for (int r = 0; r < 4; r++) partial[r * THREADS + local] =
            sums[block / ACROSS * 4 + r][block % ACROSS];
        barrier();
        rows[block] = add_slices<4>(partial + slice % 4 * THREADS, share, slice / 4 * 4, 1, slice);
        barrier();
    }
    UNROLLED for (int block = 0; block < DOWN * ACROSS; block++) partial[block * THREADS + local] = rows[block];
    barrier();
    const int r = local % 4, own = local / 4 % TEAM, block = local / 4 / TEAM;
    if (block >= DOWN * ACROSS) return;
    const int row = own / ABREAST * SHARE_M + block / ACROSS * 4 + r,
              col = own % ABREAST * SHARE_N + block % ACROSS * 4;
    const Quad sum = add_slices<SLICES / 4>(partial + block * THREADS, own, r, 4, own);
    Output(p, tile.result).store_quad(tile.row + row, tile.col + col, sum);
}
