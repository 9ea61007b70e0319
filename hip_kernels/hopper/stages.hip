// The ring of stages between the copy engine and the waves that multiply. Those come first in the workgroup, then the
// wave that fetches, and then any that decode.

constexpr int MULTIPLIERS = (TILE_M / SHARE_M) * (TILE_N / SHARE_N) * WAVE;

// A box is up to 64 rows of an input, a tile deep. A stage holds A's boxes, B's, and then B decoded, if it has to be.
constexpr int LINE = TILE_K * sizeof(A_TYPE), BOX = 64 * LINE, A_BYTES = TILE_M * LINE, B_BYTES = TILE_N * LINE;
constexpr int STAGE_BYTES = A_BYTES + B_BYTES + (DECODERS ? 2 * B_BYTES : 0), GATES_BYTES = 3 * 8 * STAGES;

// A thread's place in the ring, which goes on from one tile to the next.
struct Turn {
    u32 stage = 0, parity = 0;

    DEVICE u8 *a() const { return shared<u8>() + stage * STAGE_BYTES; }
    DEVICE u8 *b() const { return a() + A_BYTES; }
    DEVICE u8 *decoded_b() const { return b() + B_BYTES; }

    DEVICE Gate gate(int which) const {
        return {shared_address(shared<u8>()) + SHARED_BYTES - GATES_BYTES + 8 * (which * STAGES + stage)};
    }
    DEVICE Gate landed() const { return gate(0); }
    DEVICE Gate decoded() const { return gate(1); }
    DEVICE Gate freed() const { return gate(2); }

    DEVICE void set_up() const {
        landed().set_up(1), freed().set_up(MULTIPLIERS / WAVE);
        if (DECODERS) decoded().set_up(DECODERS);
    }

    // By each multiplying wave.
    DEVICE void free() const {
        if (local_index() % WAVE == 0) freed().arrive();
    }

    DEVICE void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};

// By one thread. An input that is the same for every entry is mapped as one entry.
DEVICE void fetch(const Params &p, const TensorMap (&maps)[2], const Tile &tile, const Stretch &stretch, Turn &turn) {
    const int in_a = p.a.batch ? stretch.a : 0, in_b = p.b.batch ? stretch.b : 0;
    ROLLED for (int done = 0; done < stretch.len; done += TILE_K, turn.advance()) {
        const int k = stretch.first + done;
        turn.freed().await(turn.parity ^ 1);
        turn.landed().announce(A_BYTES + B_BYTES);
        UNROLLED for (int row = 0; row < TILE_M; row += 64) {
            begin_box<A_ALONG_K>(turn.a() + row * LINE, maps[0], in_a, tile.row + row, k, turn.landed());
        }
        UNROLLED for (int col = 0; col < TILE_N; col += 64) {
            begin_box<B_ALONG_K>(turn.b() + col * LINE, maps[1], in_b, tile.col + col, k, turn.landed());
        }
    }
}
