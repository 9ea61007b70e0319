// One input's way into shared memory, for the matrix instruction. It is staged the way round it lies in memory,
// in pieces of up to 16 bytes. FP8 that the instruction does not take is decoded as it lands.

constexpr int PIECE = STAGED_SIZE > 2 || HAS_DIRECT_COPIES ? 16 / STAGED_SIZE : 8;

template <class Input, class Staged, int SIDE, bool ALONG_K, bool WIDE, int PADDED> struct Stager {
    static constexpr int LINES = ALONG_K ? SIDE : TILE_K, PIECES = (ALONG_K ? TILE_K : SIDE) / PIECE;
    typedef Staging<ALONG_K, LINES, PIECES * PIECE, PADDED> Layout;
    static constexpr int SIZE = Layout::SIZE;
    static constexpr int SWEEP = THREADS / PIECES, SWEEPS = LINES / SWEEP;
    static constexpr bool DIRECT = WIDE && HAS_DIRECT_COPIES && SAME<Input, Staged>;
    static_assert(SWEEPS * SWEEP == LINES, "every thread stages the same number of pieces");

    // Rows and steps of k from one sweep to the next.
    static constexpr int ROWS = ALONG_K ? SWEEP : 0, STEPS = ALONG_K ? 0 : SWEEP;

    Cursor<Input, ALONG_K, WIDE> cursor;
    // As words: as narrow elements, each would take a register of its own.
    static constexpr int BYTES = PIECE * sizeof(Input);
    typedef Dwords<BYTES / 4> Loaded;
    Loaded next[SWEEPS];

    // A narrow piece that is contiguous but not aligned is cut out of the two aligned vectors that hold it. Where there
    // are registers for both, that waits until it lands.
    static constexpr bool SHIFTS = !WIDE && sizeof(Input) <= 2, SHIFTS_LATE = SWEEPS <= 4;
    Loaded after[SWEEPS] = {};

    static DEVICE int line() { return local_index() / PIECES; }
    static DEVICE int piece() { return local_index() % PIECES * PIECE; }
    static DEVICE int k() { return ALONG_K ? piece() : line(); }
    static DEVICE Staged *slot(A_STAGED *tile, int i) {
        return reinterpret_cast<Staged *>(tile) + Layout::at(line(), piece()) + i * SWEEP * Layout::PITCH;
    }

    DEVICE Stager(const Matrix &matrix, u64 entry, u64 origin, u64 rows, u64 first)
        : cursor(matrix, entry, origin, rows, ALONG_K ? line() : piece(), first + k()) {}

    template <bool RAGGED> DEVICE void read(int i, int first, int end) {
        const int step = first + i * STEPS;
        // Only a piece that the end cuts is taken apart, which would wait for it to arrive.
        if (WIDE && (!RAGGED || step + (ALONG_K ? PIECE : 1) <= end)) {
            if (RAGGED) next[i] = Loaded{};
            if (i * ROWS < cursor.rows_left)
                next[i] = *reinterpret_cast<const Loaded *>(cursor.address(i * ROWS, step));
        } else {
            Pack<Input, PIECE> piece = {};
            cursor.template read<RAGGED>(piece, i * ROWS, step, end);
            next[i] = bit_cast<Loaded>(piece);
        }
    }

    DEVICE bool is_contiguous() const { return (ALONG_K ? cursor.col : cursor.row) == 1; }

    // It is the same for every tile, since they are whole vectors apart.
    DEVICE u32 skew(int i) const { return u32(u64(cursor.address(i * ROWS, i * STEPS))) % BYTES; }

    // Only vectors that hold some of the input are read.
    DEVICE void read_around(int i) {
        const u8 *const start = reinterpret_cast<const u8 *>(cursor.address(i * ROWS, i * STEPS));
        const Loaded *const vectors = reinterpret_cast<const Loaded *>(start - skew(i));
        const int len = ALONG_K ? (i * ROWS < cursor.rows_left ? PIECE : 0) : least(cursor.rows_left, PIECE);
        if (len > 0) next[i] = vectors[0];
        if (int(skew(i)) + len * int(sizeof(Input)) > BYTES) after[i] = vectors[1];
    }

    DEVICE void shift_all() {
        UNROLLED for (int i = 0; i < SWEEPS; i++) next[i] =
            shifted_down<BYTES / 4>(next[i], after[i], is_contiguous() ? skew(i) : 0);
    }

    DEVICE void put(A_STAGED *tile, int i) const {
        store(slot(tile, i), decoded<Staged>(bit_cast<Pack<Input, PIECE>>(next[i])));
    }

    DEVICE void put_all(A_STAGED *tile) const { UNROLLED for (int i = 0; i < SWEEPS; i++) put(tile, i); }

    // The ragged tile always comes through registers. Direct copies can start while it is on its way.
    DEVICE void fetch_ragged(A_STAGED *tile, int first, int end) {
        UNROLLED for (int i = 0; i < SWEEPS; i++) read<true>(i, first, end - k());
        if constexpr (!DIRECT) put_all(tile);
    }

    DEVICE void land_ragged(A_STAGED *tile) const {
        if constexpr (DIRECT) put_all(tile);
    }

    // Starts the next whole tile on its way: into shared memory, or into registers until `land`.
    DEVICE void fetch(A_STAGED *tile) {
        if constexpr (DIRECT) {
            UNROLLED for (int i = 0; i < SWEEPS; i++) {
                begin_copy(slot(tile, i), cursor.address(i * ROWS, i * STEPS), i * ROWS < cursor.rows_left);
            }
        } else if (SHIFTS && is_contiguous()) {
            UNROLLED for (int i = 0; i < SWEEPS; i++) {
                if (!SHIFTS_LATE) after[i] = Loaded{};
                read_around(i);
            }
            if (!SHIFTS_LATE) shift_all();
        } else {
            UNROLLED for (int i = 0; i < SWEEPS; i++) read<false>(i, 0, 0);
        }
        cursor.advance();
    }

    DEVICE void land(A_STAGED *tile) {
        if constexpr (SHIFTS && SHIFTS_LATE) shift_all();
        if constexpr (!DIRECT) put_all(tile);
    }
};
