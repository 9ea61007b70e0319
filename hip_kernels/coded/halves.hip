// Multiplies staged codes as f16 or bf16. A wave decodes its fragments in registers, sums the steps of k that have one
// scale, and then scales those sums.

// NVFP4's blocks are shorter than two instructions. Its codes are scaled first, which is exact.
constexpr bool scales_first(int span) { return span > 0 && span < 32; }
constexpr bool SCALES_ROWS = A_SPAN >= 32, SCALES_COLS = B_SPAN >= 32;

constexpr int shorter(int span, int other) { return span >= 32 && span < other ? span : other; }
constexpr int SPAN = shorter(A_SPAN, shorter(B_SPAN, shorter(128, SLICE_K)));

template <class Input, int OWN_SPAN> struct Form {
    static constexpr int PADDING = line_padding(Input::BITS);

    static DEVICE u32 scale(float value) { return scales_first(OWN_SPAN) ? pair_of(value) : bit_cast<u32>(value); }
    static DEVICE u32 zero(float value) { return offset_for<Input::CODE>(value); }
};

// The fragments of 16 rows by 32 steps, from this far past the lane's first run.
template <bool RIGHT, class Input, int OWN_SPAN, class Staged>
DEVICE Pack<Fragment, 2> fragments(const typename Staged::Place &own, int first, int k) {
    Pack<u32, 4> runs[RUNS];
    UNROLLED for (int i = 0; i < RUNS; i++) {
        const int row = first + i * RUNS_ROWS_APART, step = k + i * RUNS_STEPS_APART;
        u32 offset = 0;
        if constexpr (Input::HAS_ZEROS) offset = own.zero(row, k);
        auto bits = own.template words<Input::BITS / 4>(row, step);
        if constexpr (Input::BITS > 4 && (A_BITS == 4 || B_BITS == 4)) bits = interleaved(bits);
        runs[i] = decoded_run<Input::CODE, typename Input::Type>(bits, offset);
        if constexpr (scales_first(OWN_SPAN)) {
            UNROLLED for (u32 &pair : runs[i].at) pair = pair_multiply_add(pair, own.scale(row, step), 0);
        }
    }
    return fragments_of<RIGHT>(runs);
}

// A wave's work on each staged tile: its share, over the steps of its slice.
struct Multiplier {
    // Of the lane's first runs, and of its first sum.
    const Left::Place a, of_rows;
    const Right::Place b, of_cols;

    DEVICE Multiplier(const u8 *lines, u32 row, u32 col, u32 from, u32 lane)
        : a(Left::place(lines, row + run_row(lane), from + run_step(lane))),
          of_rows(Left::place(lines, row + sum_row(lane, 0), from)),
          b(Right::place(lines + Left::BYTES, col + run_row(lane), from + run_step(lane))),
          of_cols(Right::place(lines + Left::BYTES, col + sum_col(lane, 0), from)) {}

    DEVICE void add_scaled(int row, int col, int k, float part, float &sum) const {
        if constexpr (SCALES_ROWS && SCALES_COLS) {
            const Split left(bit_cast<float>(of_rows.scale(row, k))), right(bit_cast<float>(of_cols.scale(col, k)));
            sum = multiply_add(part * (left.root * right.root), left.rest * right.rest, sum);
        } else if constexpr (SCALES_ROWS || SCALES_COLS) {
            sum = multiply_add(part, bit_cast<float>(SCALES_ROWS ? of_rows.scale(row, k) : of_cols.scale(col, k)), sum);
        } else {
            sum += part;
        }
    }

    // Only `steps` of the slice lie within the stretch. Past them an input is zero, unless it has zero points.
    DEVICE void add_slice(int steps, Sums (&sums)[DOWN][ACROSS]) const {
        UNROLLED for (int block = 0; block < SLICE_K; block += SPAN) {
            Sums parts[DOWN][ACROSS] = {};
            UNROLLED for (int step = block; step < block + SPAN; step += 32) {
                if (InputA::HAS_ZEROS && InputB::HAS_ZEROS && step >= steps) break;
                Pack<Fragment, 2> right[ACROSS];
                UNROLLED for (int c = 0; c < ACROSS; c++) right[c] =
                    fragments<true, InputB, B_SPAN, Right>(b, 16 * c, step);
                UNROLLED for (int r = 0; r < DOWN; r++) {
                    const auto left = fragments<false, InputA, A_SPAN, Left>(a, 16 * r, step);
                    UNROLLED for (int i = 0; i < 2 * ACROSS; i++) {
                        multiply(left.at[i / ACROSS], right[i % ACROSS].at[i / ACROSS], parts[r][i % ACROSS]);
                    }
                }
            }
            UNROLLED for (int i = 0; i < DOWN * ACROSS * SUMS; i++) {
                const int r = i / SUMS / ACROSS, c = i / SUMS % ACROSS, s = i % SUMS;
                add_scaled(16 * r + sum_row(0, s), 16 * c + sum_col(0, s), block, parts[r][c].at[s], sums[r][c].at[s]);
            }
        }
    }
};
