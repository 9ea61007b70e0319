// The main loop for a few rows of A by 4-bit codes. B is the instruction's left operand, so that a lane's sums belong
// to the two rows of B whose codes it decodes. The four lanes that have those rows share out the loads of their blocks.

constexpr int BLOCKS = SLICE_K / B_SPAN, OWN_ROWS = 2 * ACROSS;
static_assert(BLOCKS == 1 || BLOCKS == 4, "the four lanes have the same block of a slice, or one each");

// The scale and the zero point of a lane's own block in each stage, for each of its rows.
struct BlockFeed {
    const Blocks<InputB, OWN_ROWS> blocks;
    Blocks<InputB, OWN_ROWS>::Column next;
    u32 k, last;

    DEVICE BlockFeed(const Params &p, const Share &share, const Stretch &stretch)
        : blocks(INPUT_B, stretch.b,
                 spaced<OWN_ROWS, 8>(share.tile.col + share.col + local_index() % WAVE / 4, p.n).at),
          k(stretch.first + slice() * SLICE_K + local_index() % BLOCKS * B_SPAN),
          last(stretch.first + stretch.len - 1) {
        fetch();
    }

    // The last block stands in for those past the end, where A lands as zeros.
    DEVICE void fetch() { next = blocks.fetch(blocks.input.block_col(least(k, last))), k += TILE_K; }

    // Gives a stage's, and sends for the next one's.
    DEVICE Pack<Term, OWN_ROWS> advance() {
        const auto terms = blocks.open(next);
        fetch();
        return terms;
    }
};

// What the lane that loaded this block of the slice has.
template <class T> DEVICE T of_block(int block, T own) { return BLOCKS == 1 ? own : __shfl_sync(~0u, own, block, 4); }

// The two fragments of A for the `chunk`th 32 steps from these lines on. Rows that are read together are four apart,
// which puts their exchanged pieces in different banks.
DEVICE Pack<Fragment, 2> landed_rows(const u8 *lines, int chunk) {
    const int lane = local_index() % WAVE, row = lane / 8 + lane / 4 % 2 * 4, piece = chunk % 2 * 4 + lane % 4;
    const u8 *const own = lines + (chunk / 2 * TILE_M + row) * LINE + 16 * (piece ^ row);
    Pack<u32, 4> runs[RUNS];
    UNROLLED for (int i = 0; i < RUNS; i++) {
        runs[i] = interleaved(load<u32, 4>(reinterpret_cast<const u32 *>(own + 8 * i * LINE)));
    }
    return fragments_of<true>(runs);
}

// The lane's word of two rows, for this chunk and then for the next.
DEVICE Pack<u32, 4> landed_codes(const u8 *lines, int chunk) {
    const int lane = local_index() % WAVE;
    return load_blocks<false>(shared_address(lines) + LINE * (lane % 16) + 16 * (chunk + lane / 16 ^ lane % 8));
}

DEVICE void multiply(const Params &p, const Share &share, const Stretch &stretch, Turn &turn,
                     Sums (&sums)[DOWN][ACROSS]) {
    static_assert(TILE_M == 16, "one fragment holds the rows");
    constexpr int CHUNKS = B_SPAN / 32;
    const int first = slice() * SLICE_K / 32;
    BlockFeed feed(p, share, stretch);
    ROLLED for (int left = stretch.len; left > 0; left -= TILE_K, turn.advance()) {
        const auto terms = feed.advance();
        Pack<u32, 4> codes[ACROSS][SLICE_K / 64];
        turn.landed().await(turn.parity);
        UNROLLED for (int i = 0; i < ACROSS * SLICE_K / 64; i++) {
            codes[i % ACROSS][i / ACROSS] =
                landed_codes(turn.b() + LINE * (share.col + i % ACROSS * 16), first + i / ACROSS * 2);
        }
        UNROLLED for (int block = 0; block < BLOCKS; block++) {
            Sums parts[ACROSS] = {};
            u32 offsets[OWN_ROWS] = {};
            if constexpr (InputB::HAS_ZEROS) {
                UNROLLED for (int row = 0; row < OWN_ROWS; row++) {
                    offsets[row] = of_block(block, offset_for<InputB::CODE>(terms.at[row].value));
                }
            }
            UNROLLED for (int chunk = block * CHUNKS; chunk < (block + 1) * CHUNKS; chunk++) {
                const auto of_a = landed_rows(turn.a() + first / 2 * TILE_M * LINE, chunk);
                UNROLLED for (int c = 0; c < ACROSS; c++) {
                    Pack<u32, 4> runs[RUNS];
                    UNROLLED for (int i = 0; i < RUNS; i++) {
                        const Pack<u32, 1> word = {{codes[c][chunk / 2].at[chunk % 2 * 2 + i]}};
                        runs[i] = decoded_run<InputB::CODE, B_TYPE>(word, offsets[2 * c + i]);
                    }
                    const auto of_b = fragments_of<false>(runs);
                    UNROLLED for (int j = 0; j < 2; j++) multiply(of_b.at[j], of_a.at[j], parts[c]);
                }
            }
            UNROLLED for (int row = 0; row < OWN_ROWS; row++) {
                const float scale = of_block(block, terms.at[row].scale);
                UNROLLED for (int i = 0; i < 4; i++) {
                    const int c = row / 2, s = row % 2 * 2 + i % 2 + i / 2 * 4;
                    sums[0][c].at[s] = multiply_add(parts[c].at[s], scale, sums[0][c].at[s]);
                }
            }
        }
        turn.free_after_loads();
    }
}
