// The ring of stages between the copy engine and the waves that multiply. Those come first in the workgroup, then the
// wave that fetches, and then any that decode.

constexpr int MULTIPLIERS = THREADS - HELPERS;

// A box is up to 64 rows of an input, a LINE deep. A stage holds A's boxes, B's, and then B decoded, if it has to be.
// Only against 4-bit codes is a tile of A several lines deep.
constexpr int LINE = TILE_K * B_BITS / 8, BOX = 64 * LINE, A_DEEP = A_BITS / B_BITS;
constexpr int A_BYTES = A_DEEP * TILE_M * LINE, B_BYTES = TILE_N * LINE;
constexpr int STAGE_BYTES = A_BYTES + B_BYTES + (DECODERS ? 2 * B_BYTES : 0), GATES_BYTES = 3 * 8 * STAGES;

// Shared memory ends with the stages' scales, if they have any, and then their gates.
constexpr int GATES_START = SHARED_BYTES - GATES_BYTES, SCALES_START = GATES_START - STAGES * SCALES * sizeof(float);

// A thread's place in the ring, which goes on from one tile to the next.
struct Turn {
    u32 stage = 0, parity = 0;

    DEVICE u8 *a() const { return shared<u8>() + stage * STAGE_BYTES; }
    DEVICE u8 *b() const { return a() + A_BYTES; }
    DEVICE u8 *decoded_b() const { return b() + B_BYTES; }
    DEVICE float *scales() const { return reinterpret_cast<float *>(shared<u8>() + SCALES_START) + stage * SCALES; }

    DEVICE Gate gate(int which) const {
        return {shared_address(shared<u8>()) + GATES_START + 8 * (which * STAGES + stage)};
    }
    DEVICE Gate landed() const { return gate(0); }
    DEVICE Gate decoded() const { return gate(1); }
    DEVICE Gate freed() const { return gate(2); }

    DEVICE void set_up() const {
        landed().set_up(SCALES ? 1 + WAVE : 1), freed().set_up(MULTIPLIERS / WAVE);
        if (DECODERS) decoded().set_up(DECODERS);
    }

    // By each multiplying wave.
    DEVICE void free() const {
        if (SCALES) __syncwarp();
        if (local_index() % WAVE == 0) freed().arrive();
    }

    // The arrival could overtake a wave's own loads, and the copy engine would then overwrite what they have yet to
    // read.
    DEVICE void free_after_loads() const {
        release_tiles();
        __syncwarp();
        free();
    }

    DEVICE void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};
