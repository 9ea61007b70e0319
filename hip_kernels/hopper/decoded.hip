// The main loop for FP8 as f16, whose instruction keeps f32's bits in its sums. Three waves decode B into shared
// memory, and each multiplying wave decodes its own rows of A into registers.
//
// A lane gets A in runs of four steps of k, where the instruction expects two runs of two. B is put in the same order.

// Lines of 64 bytes land with their four pieces exchanged by half the line's number.
DEVICE int landed_piece(int line, int piece) { return piece ^ line / 2 % 4; }

DEVICE void decode(int steps, Turn &turn) {
    constexpr int PIECES = B_BYTES / 16, EACH = (PIECES + DECODERS - 1) / DECODERS;
    const int first = local_index() - (THREADS - DECODERS), line = first / 4, piece = landed_piece(line, first % 4);
    static_assert(DECODERS / 4 % 8 == 0, "all of a thread's lines are exchanged alike");
    ROLLED for (int step = 0; step < steps; step++, turn.advance()) {
        const Pack<u32, 4> *const from = reinterpret_cast<Pack<u32, 4> *>(turn.b()) + first;
        Pack<u32, 4> *const to = reinterpret_cast<Pack<u32, 4> *>(turn.decoded_b()) + 8 * line;
        Pack<u32, 4> words[EACH];
        turn.landed().await(turn.parity);
        UNROLLED for (int i = 0; i < EACH; i++) {
            if (i + 1 < EACH || first + i * DECODERS < PIECES) words[i] = from[i * DECODERS];
        }
        UNROLLED for (int i = 0; i < EACH; i++) {
            if (i + 1 == EACH && first + i * DECODERS >= PIECES) break;
            const auto halves = in_pairs<B_TYPE>(words[i]);
            UNROLLED for (int j = 0; j < 2; j++) to[2 * i * DECODERS + ((2 * piece + j) ^ line % 8)] = halves.at[j];
        }
        release_tiles();
        turn.decoded().arrive();
    }
}

// 64 rows from registers by 128 columns of f16.
DEVICE void begin_product(u32 a0, u32 a1, u32 a2, u32 a3, u64 b, Sums (&sums)[8]) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" FIRST_64
                 "}, {%64,%65,%66,%67}, %68, 1, 1, 1, 0;"
                 : FRAGMENTS(0), FRAGMENTS(4)
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "l"(b)
                 : "memory");
}

// Starts the products of `steps` stages. Gives the last of them, which is not yet free.
DEVICE Turn begin_stages(int steps, int row, Turn &turn, Sums (&sums)[DOWN][ACROSS]) {
    const int lane = local_index() % WAVE, line = row + lane % 16;
    Turn last = turn;
    ROLLED for (int step = 0; step < steps; step++, last = turn, turn.advance()) {
        turn.landed().await(turn.parity);
        // One half of the stage is decoded while the other is multiplied.
        UNROLLED for (int half = 0; half < 2; half++) {
            Pack<Pack<u32, 4>, 2> left[DOWN];
            UNROLLED for (int r = 0; r < DOWN; r++) {
                const u8 *const own = turn.a() + (line + 16 * r) * LINE + 16 * landed_piece(line, 2 * half + lane / 16);
                left[r] = in_pairs<A_TYPE>(load_blocks<false>(shared_address(own)));
            }
            if (half == 0) turn.decoded().await(turn.parity);
            open_products();
            UNROLLED for (int j = 0; j < 2; j++) {
                const u64 right = descriptor(turn.decoded_b(), 64 * half + 32 * j);
                UNROLLED for (int r = 0; r < DOWN; r++) {
                    const auto &[first, second] = left[r].at;
                    begin_product(first.at[2 * j], first.at[2 * j + 1], second.at[2 * j], second.at[2 * j + 1], right,
                                  sums[r]);
                }
            }
            close_products();
            await_products<1>();
            if (half == 0 && step > 0) last.free();
        }
    }
    return last;
}

DEVICE void end_stages(const Turn &last, Sums (&sums)[DOWN][ACROSS]) {
    await_products<0>();
    last.free();
    UNROLLED for (auto &each : sums) settle(each);
}

DEVICE void multiply(const Params &, const Share &share, const Stretch &stretch, Turn &turn,
                     Sums (&sums)[DOWN][ACROSS]) {
    const int steps = div_ceil(stretch.len, TILE_K);
#if SCALES
    ROLLED for (int step = 0, count; step < steps; step += count) {
        // A stretch may start halfway through a block.
        count = least(2 - int(stretch.first / TILE_K + step) % 2, steps - step);
        Sums parts[1][ACROSS] = {};
        const Turn last = begin_stages(count, share.row, turn, parts);
        const Promotion promotion(last.scales(), share.row, 0);
        end_stages(last, parts);
        promotion.add(parts[0], sums[0]);
    }
#else
    end_stages(begin_stages(steps, share.row, turn, sums), sums);
#endif
}
