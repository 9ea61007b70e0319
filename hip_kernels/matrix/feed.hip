// One input's way into the pipeline's shared memory, through registers. Whichever way round it lies in memory, it is
// staged along k, in lines of 128 bytes, so that every fragment is read 16 bytes at a time.

// The steps of k in a line, and the elements that one load brings.
constexpr int DEPTH = 128 / STAGED_SIZE, PIECE = 16 / STAGED_SIZE;

// The part of an input that a workgroup reads: from row `origin` of an entry's `rows`, and from step `first` of k.
struct Panel {
    const Matrix &matrix;
    u64 entry, origin, rows, first;

    template <class T> DEVICE const T *at(u32 row, u32 k) const { return matrix.at<T>(entry, origin + row, first + k); }
    template <int SIDE> DEVICE u32 last_row() const { return least<u64>(rows - origin, SIDE) - 1; }
};

// Its SIDE rows are the lines from FIRST on.
template <class Input, class Staged, int FIRST, int SIDE, bool ALONG_K, bool WIDE> struct Feed {
    // Along k, a thread has a piece of every SWEEP-th row. Otherwise it has a block of PIECE rows by LOADS steps, which
    // it transposes, and ABREAST neighbouring threads load 64 contiguous bytes.
    static constexpr int LOADS = SIDE * 8 / THREADS, SWEEP = THREADS / 8, WRITES = ALONG_K ? LOADS : PIECE;
    static constexpr int BLOCKS = DEPTH / LOADS, ABREAST = 64 / (PIECE * sizeof(Input));
    static_assert(LOADS * SWEEP == SIDE && LOADS % 4 == 0, "every thread has the same whole words to write");

    static constexpr int row_of(u32 thread) {
        return ALONG_K ? thread / 8 : (thread % ABREAST + thread / (ABREAST * BLOCKS) * ABREAST) * PIECE;
    }
    static constexpr int k_of(u32 thread) { return ALONG_K ? thread % 8 * PIECE : thread / ABREAST % BLOCKS * LOADS; }
    // A thread's own place in a stage, and where its write number `i` goes from there.
    static constexpr int place_of(u32 thread) { return place(row_of(thread), k_of(thread) * STAGED_SIZE); }
    static constexpr int landing(int own, int i) { return moved(own, FIRST + (ALONG_K ? i * SWEEP : i), 0); }

    typedef Dwords<PIECE * sizeof(Input) / 4> Loaded;
    typedef Dwords<4 * LOADS / WRITES> Written;
    // A tile's pieces as they arrive, and as they go to shared memory.
    Loaded held[LOADS];
    Written ready[WRITES];
    int own;

    // The corner of the first tile, the bytes between its lines in memory, and each load's distance from a corner.
    const u8 *start;
    u32 pitch, offsets[LOADS];

    // Whether `fetch` can take this input. Its offsets are unsigned and have 32 bits.
    static DEVICE bool is_in_reach(const Matrix &matrix) {
        return WIDE && u64(ALONG_K ? matrix.row : matrix.col) < (1u << 31) / sizeof(Input) / (ALONG_K ? SIDE : DEPTH);
    }

    // Rows past the edge repeat the last, so that no load needs a branch. They reach only sums that are never stored.
    static DEVICE u32 row_within(u32 row, u32 last) {
        return least(row, WIDE && !ALONG_K ? last / PIECE * PIECE : last);
    }

    DEVICE void aim(const Panel &panel) {
        own = place_of(local_index());
        start = uniform(reinterpret_cast<const u8 *>(panel.at<Input>(0, 0)));
        pitch = (ALONG_K ? panel.matrix.row : panel.matrix.col) * sizeof(Input);
        const u32 last = panel.last_row<SIDE>(), k = k_of(local_index());
        UNROLLED for (int i = 0; i < LOADS; i++) {
            const u32 row = row_within(row_of(local_index()) + (ALONG_K ? i * SWEEP : 0), last);
            offsets[i] = ALONG_K ? row * pitch + k * sizeof(Input) : k * pitch + row * sizeof(Input);
        }
    }

    DEVICE void fetch(u32 tile, int i) {
        const u8 *const corner = start + u64(tile) * u32(DEPTH * (ALONG_K ? sizeof(Input) : pitch));
        held[i] = load_buffer<sizeof(Loaded) / 4>(corner, offsets[i], ALONG_K ? 0 : i * pitch);
    }

    // A piece of any layout, with zeros from step `len` on. Its addresses are clamped too, so that its loads
    // are in flight together.
    static DEVICE Loaded gathered(const Panel &panel, u32 row, int k, int len) {
        const u32 last = panel.last_row<SIDE>();
        const int from = least(k, WIDE && ALONG_K ? (len - 1) / PIECE * PIECE : len - 1);
        const Input *at = panel.at<Input>(row_within(row, last), from);
        const int further = ALONG_K ? len - 1 - k : int(last - row);
        Loaded piece;
        if constexpr (WIDE) {
            piece = *reinterpret_cast<const Loaded *>(at);
        } else if ((ALONG_K ? panel.matrix.col : panel.matrix.row) == 1) {
            // The second vector is read only if it holds some of the input.
            const u32 skew = u32(u64(at)) % sizeof(Loaded),
                      end = skew + least(most(further, 0), PIECE - 1) * sizeof(Input);
            const Loaded *const vectors = reinterpret_cast<const Loaded *>(reinterpret_cast<const u8 *>(at) - skew);
            piece = shifted_down<sizeof(Loaded) / 4>(vectors[0], vectors[end / sizeof(Loaded)], skew);
        } else {
            Pack<Input, PIECE> values;
            UNROLLED for (int j = 0; j < PIECE; j++) {
                values.at[j] = *at;
                at += j >= further ? 0 : ALONG_K ? panel.matrix.col : panel.matrix.row;
            }
            piece = bit_cast<Loaded>(values);
        }
        if (!ALONG_K) return k < len ? piece : Loaded{};
        const int bytes = least(len - k, PIECE) * int(sizeof(Input));
        UNROLLED for (int w = 0; w < int(sizeof piece / 4); w++) {
            piece[w] &= u32((1ull << 8 * least(most(bytes - 4 * w, 0), 4)) - 1);
        }
        return piece;
    }

    // In place of a tile's fetches.
    DEVICE void gather(const Panel &panel, int tile, int len) {
        const u32 thread = opaque(local_index());
        own = place_of(thread);
        const auto piece = [&](int i) INLINED {
            const int k = tile * DEPTH + k_of(thread);
            return gathered(panel, row_of(thread) + (ALONG_K ? i * SWEEP : 0), k + (ALONG_K ? 0 : i), len);
        };
        if constexpr (WIDE) {
            UNROLLED for (int i = 0; i < LOADS; i++) held[i] = piece(i);
        } else {
            // Every element's address at once would spill. Registers cannot be indexed, so they rotate.
            UNROLLED for (int i = 0; i < LOADS; i++) held[i] = Loaded{};
            ROLLED for (int i = 0; i < LOADS; i++) {
                UNROLLED for (int j = 1; j < LOADS; j++) held[j - 1] = held[j];
                held[LOADS - 1] = piece(i);
            }
        }
    }

    DEVICE Dwords<4> staged(int i) const {
        if constexpr (SAME<Input, Staged>) {
            return held[i]; // By way of its elements, hipRTC would give each a register.
        } else {
            return bit_cast<Dwords<4>>(decoded<Staged>(bit_cast<Pack<Input, PIECE>>(held[i])));
        }
    }

    // The word of the block's row `row` that starts at step `k`.
    DEVICE u32 transposed(int row, int k) const {
        const auto word = [&](int step) INLINED { return staged(k + step)[row * STAGED_SIZE / 4]; };
        const u32 halves = row % 2 ? 0x07060302 : 0x05040100, bytes = row % 4 < 2 ? 0x05010400 : 0x07030602;
        if constexpr (STAGED_SIZE == 2) {
            return permute(word(1), word(0), halves);
        } else {
            return permute(permute(word(3), word(2), bytes), permute(word(1), word(0), bytes), halves);
        }
    }

    // What write number `i` stores: decoded, and along k.
    DEVICE Written prepared(int i) const {
        if constexpr (ALONG_K) {
            return staged(i);
        } else {
            Written words;
            UNROLLED for (int w = 0; w < int(sizeof words / 4); w++) words[w] = transposed(i, w * 4 / STAGED_SIZE);
            return words;
        }
    }

    DEVICE void write(int stage, int i, Written words) {
        // Transposed FP8 has too many addresses to keep from one tile to the next.
        if (WRITES == 16 && i == 0) own = opaque(own);
        *reinterpret_cast<Written *>(shared<u8>() + stage + landing(own, i)) = words;
    }

    DEVICE void prepare(int i) { ready[i] = prepared(i); }
    DEVICE void land(int stage, int i) { write(stage, i, ready[i]); }

    DEVICE void fetch_all(u32 tile) { UNROLLED for (int i = 0; i < LOADS; i++) fetch(tile, i); }
    DEVICE void land_all(int stage) { UNROLLED for (int i = 0; i < WRITES; i++) write(stage, i, prepared(i)); }
};

typedef Feed<A_TYPE, A_STAGED, 0, TILE_M, A_ALONG_K, A_WIDE> LeftFeed;
typedef Feed<B_TYPE, B_STAGED, TILE_M, TILE_N, B_ALONG_K, B_WIDE> RightFeed;
