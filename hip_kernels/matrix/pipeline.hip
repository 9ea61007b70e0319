// The main loop of AMD's large tiles. While a wave multiplies one tile from shared memory, the next is on its way to
// registers. A trip has no branch, and is a fixed order of beats: each multiplies HEIGHT strips of A by one of B,
// beside its share of the trip's loads, writes and reads. A round takes those strips of A across the wave's share.

constexpr int STAGE_BYTES = place(TILE_M + TILE_N, 0);
static_assert(STAGES <= 2 && STAGES * STAGE_BYTES <= SHARED_BYTES, "the stages fit");
static_assert(TILE_K % DEPTH == 0, "a stretch starts on a whole tile");

// Transposing takes registers: from the strips if they are twice the usual size, or if both inputs need it.
constexpr int TRANSPOSED = !A_ALONG_K + !B_ALONG_K;
constexpr int HEIGHT = READS > 1 && TRANSPOSED > 0 ? 1 : BEAT_ROWS > 2 && TRANSPOSED == 2 ? 2 : BEAT_ROWS;
constexpr int ROUNDS_A_STRIP = DOWN / HEIGHT, ROUNDS = STRIPS * ROUNDS_A_STRIP, BEATS = ROUNDS * ACROSS;
// The beat at which reads turn to the next tile. The rest of the last round hides their latency.
constexpr int TURN = BEATS - ACROSS / 2;

// Calls `work` with those of COUNT numbers that fall to this beat, when they are spread from one beat up to another.
template <int BEAT, int FROM, int TO, int COUNT, class Work> DEVICE void spread(Work work) {
    if constexpr (FROM <= BEAT && BEAT < TO) {
        constexpr int SPAN = TO - FROM, START = (BEAT - FROM) * COUNT / SPAN, END = (BEAT + 1 - FROM) * COUNT / SPAN;
        UNROLLED for (int i = START; i < END; i++) work(i);
    }
}

struct Pipeline {
    LeftFeed &a;
    RightFeed &b;
    int first_row, first_col;
    // The byte at which the stage that is being read starts, and the tile that this trip fetches.
    int stage, ahead;
    // A's strips are read a round ahead. Each of B's is replaced after its last beat, so it needs no second set.
    Strip left[HEIGHT], next_left[HEIGHT], right[ACROSS];

    static constexpr int row_of(int round, int r) { return round % ROUNDS_A_STRIP * HEIGHT + r; }

    DEVICE void read_left(int round) {
        UNROLLED for (int r = 0; r < HEIGHT; r++) {
            next_left[r] = read_strip(stage, first_row, 16 * row_of(round, r), round / ROUNDS_A_STRIP);
        }
    }

    DEVICE void read_right(int c, int strip) { right[c] = read_strip(stage, first_col, TILE_M + 16 * c, strip); }

    DEVICE int other_stage() const { return STAGES == 1 ? 0 : STAGE_BYTES - stage; }

    template <int BEAT, int FROM, int TO, class Input> DEVICE void fetch(Input &input) const {
        spread<BEAT, FROM, TO, Input::LOADS>([&](int i) INLINED { input.fetch(ahead, i); });
    }

    template <int BEAT, int FROM, int TO, class Input> DEVICE void prepare(Input &input) const {
        spread<BEAT, FROM, TO, Input::WRITES>([&](int i) INLINED { input.prepare(i); });
    }

    template <int BEAT, int FROM, int TO, class Input> DEVICE void land(Input &input) const {
        spread<BEAT, FROM, TO, Input::WRITES>([&](int i) INLINED { input.land(other_stage(), i); });
    }

    // One beat's share of bringing later tiles nearer.
    template <int BEAT> DEVICE void feed() const {
        if constexpr (STAGES == 1) {
            // The last round's strips are all in registers, so it can hide the writes.
            constexpr int LAST = BEATS - ACROSS, MIDDLE = (LAST + TURN) / 2;
            // CDNA's vector units work beside its matrix cores, so earlier beats hide the arithmetic. RDNA's do not.
            constexpr int A = WAVE == 64 ? BEATS / 2 : LAST, B = WAVE == 64 ? BEATS * 5 / 8 : MIDDLE;
            fetch<BEAT, 0, BEATS / 8>(a), fetch<BEAT, BEATS / 8, BEATS / 4>(b);
            if (BEAT == LAST) shared_barrier(); // This tile is free.
            prepare<BEAT, A, B>(a), prepare<BEAT, B, 2 * B - A>(b);
            land<BEAT, LAST, MIDDLE>(a), land<BEAT, MIDDLE, TURN>(b);
        } else {
            // An input's registers are filled again as soon as they have been written out.
            constexpr int QUARTER = BEATS / 4;
            prepare<BEAT, 0, QUARTER>(a), prepare<BEAT, QUARTER, 2 * QUARTER>(b);
            land<BEAT, 0, QUARTER>(a), land<BEAT, QUARTER, 2 * QUARTER>(b);
            fetch<BEAT, QUARTER, 2 * QUARTER>(a), fetch<BEAT, 2 * QUARTER, 3 * QUARTER>(b);
        }
    }

    // The rest of a trip. As a loop, it is more than the compiler will unroll.
    template <int BEAT> DEVICE void beats_from(Sums (&sums)[DOWN][ACROSS]) {
        constexpr int ROUND = BEAT / ACROSS, COL = BEAT % ACROSS, NEXT = (ROUND + 1) % ROUNDS;
        if constexpr (COL == 0) {
            UNROLLED for (int r = 0; r < HEIGHT; r++) left[r] = next_left[r];
        }
        if constexpr (COL == 1 && NEXT != 0) read_left(NEXT);
        feed<BEAT>();
        if constexpr (BEAT == TURN) {
            shared_barrier(); // The next tile has landed.
            stage = other_stage();
            read_left(0);
            UNROLLED for (int c = 0; c < COL; c++) read_right(c, 0);
        }
        keep_order();
        UNROLLED for (int f = 0; f < FRAGMENTS; f++) {
            UNROLLED for (int r = 0; r < HEIGHT; r++) {
                multiply(left[r].at[f], right[COL].at[f], sums[row_of(ROUND, r)][COL]);
            }
        }
        keep_order();
        if constexpr (NEXT % ROUNDS_A_STRIP == 0 && (NEXT != 0 || BEAT >= TURN)) read_right(COL, NEXT / ROUNDS_A_STRIP);
        if constexpr (BEAT + 1 < BEATS) beats_from<BEAT + 1>(sums);
    }

    // Adds the products of all but the last of two or more whole tiles, and returns the stage that holds that one.
    DEVICE int run(int tiles, Sums (&sums)[DOWN][ACROSS]) {
        a.fetch_all(0), b.fetch_all(0);
        a.land_all(0), b.land_all(0);
        if constexpr (STAGES == 2) a.fetch_all(1), b.fetch_all(1);
        shared_barrier(); // The first tile has landed.
        read_left(0);
        UNROLLED for (int c = 0; c < ACROSS; c++) read_right(c, 0);
        ROLLED for (int tile = 0; tile < tiles - 1; tile++) {
            // With no more tiles, the last is fetched again, which saves a branch.
            ahead = least(tile + STAGES, tiles - 1);
            beats_from<0>(sums);
        }
        return stage;
    }
};
