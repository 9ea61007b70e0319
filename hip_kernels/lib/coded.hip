// Reading an input that may be in a block format; src/op/coded.rs has the formula. Its columns lie along k.

enum class Code { none, fp8, e2m1, signed8, unsigned4 };

// An element is `value * scale`, times a factor of its whole row.
struct Term {
    float value, scale;
};

// Eight steps of k.
typedef Pack<float, 8> Run;

// Two such scales can be multiplied plainly.
DEVICE bool is_usual(float scale) { return is_tame(scale) | is_zero(scale); }

DEVICE float scaled(float x, Unbounded first, Unbounded second) {
    return bound(product(product(first, second), unbound(x)));
}

// A scale as two factors with half its exponent each, so that those of any two scales can be multiplied plainly.
struct Split {
    float root, rest;

    DEVICE explicit Split(float scale) {
        const u32 bits = (bit_cast<u32>(scale) >> 1 & 0x3f800000) + 0x1f800000;
        root = bit_cast<float>(bits), rest = scale * bit_cast<float>(0x7f000000 - bits);
    }
};

// N rows from `first` on that are APART from each other. The last of the `count` stands in for those past it.
template <int N, int APART = 1> DEVICE Pack<u32, N> spaced(u32 first, u32 count) {
    Pack<u32, N> rows;
    UNROLLED for (int i = 0; i < N; i++) rows.at[i] = least(first + APART * i, count - 1);
    return rows;
}

// Codes j and j + 4 of a word, each as a sign at the top of 16 bits and a magnitude from bit PLACE up.
template <int PLACE> DEVICE u32 e2m1_pair(u32 word, int j) {
    if constexpr (PLACE <= 8) {
        // One product moves both fields, which then do not overlap.
        const u32 codes = word >> j / 2 * 8 & 0xf000f << j % 2 * 4;
        return codes * ((1 << 12 | 1 << PLACE) >> j % 2 * 4) & (0x80008000 | 0x70007 << PLACE);
    }
    const u32 moved = 4 * j < PLACE ? word << (PLACE - 4 * j) : word >> (4 * j - PLACE);
    return (word << (12 - 4 * j) & 0x80008000) | (moved & 0x70007 << PLACE);
}

template <class Element, bool WIDE> struct DenseInput {
    typedef Element Type;
    static constexpr Code CODE = Code::none;
    static constexpr int BITS = 8 * sizeof(Type);
    static constexpr bool HAS_ZEROS = false;

    const Matrix &matrix;

    DEVICE u32 first_column() const { return 0; }
    DEVICE const u8 *bytes(u64 entry, u64 row, u64 k) const {
        return reinterpret_cast<u8 *>(matrix.at<Type>(entry, row, k));
    }
    DEVICE i64 row_bytes() const { return matrix.row * i64(sizeof(Type)); }

    DEVICE bool has_row_factors() const { return false; }
    DEVICE Unbounded row_factor(u64, u64) const { return {1, 0}; }
    DEVICE Term term(u64 entry, u64 row, u64 k) const { return {matrix.at<Type>(entry, row, k)->widen(), 1}; }

    // LEN steps of each of N rows. Their runs are loaded as they are needed, since they come from cache.
    template <int N, int LEN> struct Chunks {
        const Type *rows[N];
        i64 stride, first;

        DEVICE Chunks(const DenseInput &input, u64 entry, const u32 (&own)[N]) : stride(WIDE ? 1 : input.matrix.col) {
            UNROLLED for (int i = 0; i < N; i++) rows[i] = input.matrix.template at<Type>(entry, own[i], 0);
        }

        DEVICE void fetch(u32 k) { first = k * stride; }
        DEVICE void open(int) {}
        DEVICE float scale(int) const { return 1; }

        DEVICE Run run(int row, int k) const {
            Pack<Type, 8> stored;
            if constexpr (WIDE) {
                stored = load<Type, 8>(rows[row] + first + k);
            } else {
                UNROLLED for (int j = 0; j < 8; j++) stored.at[j] = rows[row][first + (k + j) * stride];
            }
            Run run;
            UNROLLED for (int j = 0; j < 8; j++) run.at[j] = stored.at[j].widen();
            return run;
        }
    };
};

// The scales and zero points of N rows, one column of blocks at a time. Those of a row are contiguous.
template <class Input, int N> struct Blocks {
    const Input input;
    const u8 *scale_rows[N], *zero_rows[N];

    // As they are stored.
    struct Column {
        u32 scales[N], zeros[N];
    };

    static constexpr u32 KIND = Input::SCALE_KIND, SIZE = KIND == F32 ? 4 : KIND == F16 || KIND == BF16 ? 2 : 1;

    DEVICE Blocks(const Input &input, u64 entry, const u32 (&rows)[N]) : input(input) {
        const u8 *const start = static_cast<u8 *>(input.scales.start);
        UNROLLED for (int i = 0; i < N; i++) {
            const u32 down = input.height == 1 ? rows[i] : u32(input.first_row + rows[i]) / u32(input.height);
            scale_rows[i] = start + (input.scales.template at<u8>(entry, down, 0) - start) * SIZE;
            zero_rows[i] = input.zero_points.template at<u8>(entry, down, 0);
        }
    }

    // It waits for none of its loads.
    DEVICE Column fetch(u32 col) const {
        Column column = {};
        const auto fetch_as = [&](auto word) INLINED {
            UNROLLED for (int i = 0; i < N; i++) column.scales[i] =
                reinterpret_cast<const decltype(word) *>(scale_rows[i])[col];
        };
        SIZE == 4 ? fetch_as(u32{}) : SIZE == 2 ? fetch_as(u16{}) : fetch_as(u8{});
        if (Input::HAS_ZERO_POINTS) {
            UNROLLED for (int i = 0; i < N; i++) column.zeros[i] = zero_rows[i][col];
        }
        return column;
    }

    // Each row's zero point and scale.
    DEVICE Pack<Term, N> open(const Column &column) const {
        Pack<Term, N> terms;
        const auto widen_by = [&](auto widen) INLINED {
            UNROLLED for (int i = 0; i < N; i++) terms.at[i].scale = widen(column.scales[i]);
        };
        if (SIZE == 4 || KIND == BF16) {
            widen_by([&](u32 bits) INLINED { return bit_cast<float>(bits << (SIZE == 4 ? 0 : 16)); });
        } else if (SIZE == 2) {
            widen_by([](u32 bits) INLINED { return from_half(bits); });
        } else if (KIND == E4M3) {
            widen_by([](u32 bits) INLINED { return e4m3{u8(bits)}.widen(); });
        } else {
            // The least power of two is a subnormal, and the last byte is NaN.
            widen_by([](u32 bits) INLINED { return bit_cast<float>(bits << 23 | (bits - 1 < 254 ? 0 : 0x400000)); });
        }
        UNROLLED for (int i = 0; i < N; i++) {
            const u32 byte = column.zeros[i];
            terms.at[i].value = Input::CODE != Code::unsigned4 ? i8(byte) : Input::HAS_ZERO_POINTS ? int(byte) : 8;
        }
        return terms;
    }
};

// If a product is exact, the scale is part of the row's factor.
template <Code KIND, class Element, int SPAN, u32 SCALED_BY, bool STORES_ZEROS, bool IS_WIDER> struct CodedInput {
    typedef Element Type;
    static constexpr Code CODE = KIND;
    static constexpr int BITS = CODE == Code::e2m1 || CODE == Code::unsigned4 ? 4 : 8;
    static constexpr bool HAS_ZEROS = CODE == Code::signed8 || CODE == Code::unsigned4, HAS_ZERO_POINTS = STORES_ZEROS;
    static constexpr u32 SCALE_KIND = SCALED_BY;

    const Matrix &codes, &scales, &zero_points, &tensor_scale, &groups;
    u64 height, width, first_row, first_col;

    DEVICE u32 first_column() const { return first_col; }
    DEVICE const u8 *bytes(u64 entry, u64 row, u64 k) const {
        return codes.at<u8>(entry, row, 0) + u32(first_col + k) / (8 / BITS);
    }
    DEVICE i64 row_bytes() const { return codes.row; }

    // The column of blocks that a step of k is in.
    DEVICE u32 block_col(u32 k) const { return (u32(first_col) + k) / (IS_WIDER ? u32(width) : SPAN); }

    // The zero point and the scale of a row's block.
    DEVICE Term block(u64 entry, u32 row, u32 col) const {
        const Blocks<CodedInput, 1> blocks(*this, entry, {row});
        return blocks.open(blocks.fetch(col)).at[0];
    }

    DEVICE bool has_row_factors() const { return IS_EXACT || tensor_scale.start; }

    DEVICE Unbounded row_factor(u64 entry, u64 row) const {
        const Unbounded whole = unbound(tensor_scale.start ? read_wide(tensor_scale, entry, 0, 0) : 1);
        return IS_EXACT ? product(unbound(block(entry, row, 0).scale), whole) : whole;
    }

    // Code j of a word, less a zero point.
    static DEVICE float value(u32 word, int j, float zero) {
        if constexpr (CODE == Code::fp8) {
            return Type{u8(word >> 8 * j)}.widen();
        } else if constexpr (CODE == Code::e2m1) {
            return 16384 * from_half(e2m1_pair<9>(word, j % 4) >> j / 4 * 16);
        } else {
            // The code, made unsigned, stays where it is in a half of the word, as part of a mantissa.
            constexpr u32 SIGN = CODE == Code::signed8 ? 128 : 0, MASK = (1 << BITS) - 1;
            const int place = j * BITS % 16;
            const u32 units = (150 - place) << 23;
            const float moved =
                bit_cast<float>(masked_flip(word >> j * BITS / 16 * 16, MASK << place, units | SIGN << place));
            return moved - (bit_cast<float>(units) + SIGN + zero);
        }
    }

    DEVICE Term term(u64 entry, u64 row, u64 k) const {
        const u32 col = first_col + k, byte = *bytes(entry, row, k);
        const Term of = block(entry, row, groups.start ? *groups.at<u32>(0, 0, col) : block_col(k));
        return {value(BITS == 4 ? byte >> col % 2 * 4 : byte, 0, of.value), IS_EXACT ? 1 : of.scale};
    }

    // LEN steps of each of N rows. They need rows that are made of such chunks, and no list of groups.
    template <int N, int LEN> struct Chunks {
        const Blocks<CodedInput, N> blocks;
        const u8 *rows[N];
        Pack<u32, LEN * BITS / 32> bits[N];
        typename Blocks<CodedInput, N>::Column columns[LEN / SPAN];
        Pack<Term, N> opened;

        DEVICE Chunks(const CodedInput &input, u64 entry, const u32 (&own)[N]) : blocks(input, entry, own) {
            UNROLLED for (int i = 0; i < N; i++) rows[i] = input.bytes(entry, own[i], 0);
        }

        DEVICE void fetch(u32 k) {
            UNROLLED for (int i = 0; i < N; i++) {
                bits[i] = load<u32, LEN * BITS / 32>(reinterpret_cast<const u32 *>(rows[i] + k / (8 / BITS)));
            }
            UNROLLED for (int i = 0; i < LEN / SPAN; i++) columns[i] = blocks.fetch(blocks.input.block_col(k) + i);
        }

        // Goes on to the blocks that hold this step.
        DEVICE void open(int k) { opened = blocks.open(columns[k / SPAN]); }
        DEVICE float scale(int row) const { return IS_EXACT ? 1 : opened.at[row].scale; }

        DEVICE Run run(int row, int k) const {
            Run run;
            UNROLLED for (int j = 0; j < 8; j++) {
                run.at[j] = value(bits[row].at[(k + j) * BITS / 32], j % (32 / BITS), opened.at[row].value);
            }
            return run;
        }
    };
};

#define CODED_INPUT(x, X)                                                                                              \
    (Input##X{p.x, p.x##_scales, p.x##_zero_points, p.x##_tensor_scale, p.x##_groups, p.x##_height, p.x##_width,       \
              p.x##_first_row, p.x##_first_col})

#if A_IS_CODED
typedef CodedInput<Code::A_CODE, A_TYPE, A_SPAN, A_SCALE_KIND, A_HAS_ZERO_POINTS, A_IS_WIDER> InputA;
#define INPUT_A CODED_INPUT(a, A)
#else
typedef DenseInput<A_TYPE, A_WIDE> InputA;
#define INPUT_A (InputA{p.a})
#endif

#if B_IS_CODED
typedef CodedInput<Code::B_CODE, B_TYPE, B_SPAN, B_SCALE_KIND, B_HAS_ZERO_POINTS, B_IS_WIDER> InputB;
#define INPUT_B CODED_INPUT(b, B)
#elif defined(B_TYPE)
typedef DenseInput<B_TYPE, B_WIDE> InputB;
#define INPUT_B (InputB{p.b})
#endif

// The type of a product's sums.
#if IS_EXACT
typedef int Sum;
#else
typedef float Sum;
#endif
