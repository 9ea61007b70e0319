// Reading an input that may be in a block format; src/op/coded.rs has the formula. Its columns lie along k.

enum class Code { fp8, e2m1, signed8, unsigned4 };

// An element is `value * scale`, times a factor of its whole row.
struct Term {
    float value, scale;
};

// Eight steps of k in one block.
struct Run {
    float values[8], scale;
};

// Two such scales can be multiplied plainly.
DEVICE bool is_usual(float scale) { return is_tame(scale) | is_zero(scale); }

DEVICE float scaled(float x, Unbounded first, Unbounded second) {
    return bound(product(product(first, second), unbound(x)));
}

template <class Type, bool WIDE> struct DenseInput {
    const Matrix &matrix;

    DEVICE Unbounded row_factor(u64, u64) const { return {1, 0}; }
    DEVICE Term term(u64 entry, u64 row, u64 k) const { return {matrix.at<Type>(entry, row, k)->widen(), 1}; }

    DEVICE Run run(u64 entry, u64 row, u64 k) const {
        const Type *const first = matrix.at<Type>(entry, row, k);
        Pack<Type, 8> stored;
        if constexpr (WIDE) {
            stored = load<Type, 8>(first);
        } else {
            UNROLLED for (int j = 0; j < 8; j++) stored.at[j] = first[j * matrix.col];
        }
        Run run = {{}, 1};
        UNROLLED for (int j = 0; j < 8; j++) run.values[j] = stored.at[j].widen();
        return run;
    }
};

// A run needs rows made of whole runs, and no list of groups. If a product is EXACT, the scale is part of the row's
// factor.
template <Code CODE, class Type, bool EXACT> struct CodedInput {
    static constexpr int BITS = CODE == Code::e2m1 || CODE == Code::unsigned4 ? 4 : 8;

    const Matrix &codes, &scales, &zero_points, &tensor_scale, &groups;
    u64 height, width, first_row, first_col;

    // The value of the code in the low bits of `bits`, less a zero point.
    static DEVICE float value(u32 bits, float zero) {
        if constexpr (CODE == Code::fp8) {
            return Type{u8(bits)}.widen();
        } else if constexpr (CODE == Code::e2m1) {
            // Twice each magnitude, four bits apiece.
            const float magnitude = 0.5f * float(0xc8643210u >> 4 * (bits & 7) & 15);
            return bit_cast<float>(bit_cast<u32>(magnitude) | (bits & 8) << 28);
        } else {
            return float(CODE == Code::signed8 ? int(bits << 24) >> 24 : int(bits & 15)) - zero;
        }
    }

    // The zero point and the scale of a row's block.
    DEVICE Term block(u64 entry, u64 row, u32 col) const {
        const u32 down = u32(first_row + row) / u32(height);
        float zero = CODE == Code::unsigned4 ? 8 : 0;
        if ((CODE == Code::signed8 || CODE == Code::unsigned4) && zero_points.start) {
            const u32 byte = *zero_points.at<u8>(entry, down, col);
            zero = CODE == Code::signed8 ? int(byte << 24) >> 24 : int(byte);
        }
        if (scales.kind != U8) return {zero, read_any(scales, entry, down, col)};
        // The least power of two is a subnormal, and the last byte is NaN.
        const u32 exponent = *scales.at<u8>(entry, down, col);
        return {zero, bit_cast<float>(exponent << 23 | (exponent == 0 || exponent == 255 ? 0x400000 : 0))};
    }

    DEVICE Unbounded row_factor(u64 entry, u64 row) const {
        const Unbounded whole = unbound(tensor_scale.start ? read_wide(tensor_scale, entry, 0, 0) : 1);
        return EXACT ? product(unbound(block(entry, row, 0).scale), whole) : whole;
    }

    DEVICE Term term(u64 entry, u64 row, u64 k) const {
        const u32 col = first_col + k;
        const Term of = block(entry, row, groups.start ? *groups.at<u32>(0, 0, col) : col / u32(width));
        const u32 byte = codes.at<u8>(entry, row, 0)[col / (8 / BITS)];
        return {value(BITS == 4 ? byte >> col % 2 * 4 : byte, of.value), EXACT ? 1 : of.scale};
    }

    DEVICE Run run(u64 entry, u64 row, u64 k) const {
        const u32 col = first_col + k;
        const auto bits = load<u32, BITS / 4>(reinterpret_cast<u32 *>(codes.at<u8>(entry, row, 0) + col / (8 / BITS)));
        const Term of = block(entry, row, col / u32(width));
        Run run = {{}, EXACT ? 1 : of.scale};
        UNROLLED for (int j = 0; j < 8; j++) run.values[j] = value(bits.at[j * BITS / 32] >> j * BITS % 32, of.value);
        return run;
    }
};

#define CODED_INPUT(x, X)                                                                                              \
    CodedInput<Code::X##_CODE, X##_TYPE, IS_EXACT> {                                                                   \
        p.x, p.x##_scales, p.x##_zero_points, p.x##_tensor_scale, p.x##_groups, p.x##_height, p.x##_width,             \
            p.x##_first_row, p.x##_first_col                                                                           \
    }

#if A_IS_CODED
#define INPUT_A CODED_INPUT(a, A)
#else
#define INPUT_A (DenseInput<A_TYPE, A_WIDE>{p.a})
#endif

#if B_IS_CODED
#define INPUT_B CODED_INPUT(b, B)
#else
#define INPUT_B (DenseInput<B_TYPE, B_WIDE>{p.b})
#endif

// The type of a product's sums.
template <bool EXACT> struct SumOf {
    typedef float Type;
};
template <> struct SumOf<true> {
    typedef int Type;
};
typedef SumOf<IS_EXACT>::Type Sum;
