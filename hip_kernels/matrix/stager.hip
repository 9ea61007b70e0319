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
    typedef Dwords<PIECE * sizeof(Input) / 4> Loaded;
    Loaded next[SWEEPS];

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
        UNROLLED for (int i = 0; i < SWEEPS; i++) {
            if constexpr (DIRECT) {
                begin_copy(slot(tile, i), cursor.address(i * ROWS, i * STEPS), i * ROWS < cursor.rows_left);
            } else {
                read<false>(i, 0, 0);
            }
        }
        cursor.advance();
    }

    DEVICE void land(A_STAGED *tile) const {
        if constexpr (!DIRECT) put_all(tile);
    }
};
