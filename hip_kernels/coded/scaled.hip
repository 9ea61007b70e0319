// Multiplies two MX formats by gfx950's instruction, which takes their codes and their scales as they are stored.

template <class Input, int> struct Form {
    static constexpr int PADDING = 16;

    static DEVICE u32 scale(float power_of_two) { return bit_cast<u32>(power_of_two) >> 23; }
};

// The instruction's number for a kind of code.
template <class Input> constexpr int FORMAT = Input::BITS == 4 ? 4 : SAME<typename Input::Type, e5m2>;

// An operand of 16 rows by 128 steps. Each group of 16 lanes has one block's scale. It also has that block's 4-bit
// codes, but its 8-bit codes are a quarter of each 64 steps.
template <class Input, class Staged> struct Operands {
    const typename Staged::Place of_codes, of_scales;

    DEVICE Operands(const u8 *lines, u32 first, u32 from, u32 lane)
        : of_codes(Staged::place(lines, first + lane % 16, from + lane / 16 * 128 / Input::BITS)),
          of_scales(Staged::place(lines, first + lane % 16, from + lane / 16 * 32)) {}

    DEVICE Operand codes(int row, int k) const {
        Pack<u32, 4> halves[2] = {};
        UNROLLED for (int i = 0; i < Input::BITS / 4; i++) halves[i] = of_codes.template words<4>(row, k + 64 * i);
        return bit_cast<Operand>(halves);
    }

    DEVICE int exponent(int row, int k) const { return of_scales.scale(row, k); }
};

// A wave's work on each staged tile: its share, over the steps of its slice.
struct Multiplier {
    const Operands<InputA, Left> a;
    const Operands<InputB, Right> b;

    DEVICE Multiplier(const u8 *lines, u32 row, u32 col, u32 from, u32 lane)
        : a(lines, row, from, lane), b(lines + Left::BYTES, col, from, lane) {}

    DEVICE void add_slice(int, Sums (&sums)[DOWN][ACROSS]) const {
        VECTOR(Result, Num, SUMS);
        UNROLLED for (int i = 0; i < SLICE_K / MMA_K * DOWN * ACROSS; i++) {
            const int k = i / DOWN / ACROSS * MMA_K, r = i / ACROSS % DOWN, c = i % ACROSS;
            sums[r][c] = bit_cast<Sums>(Result(__builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
                a.codes(16 * r, k), b.codes(16 * c, k), bit_cast<Result>(sums[r][c]), FORMAT<InputA>, FORMAT<InputB>, 0,
                a.exponent(16 * r, k), 0, b.exponent(16 * c, k))));
        }
    }
};
