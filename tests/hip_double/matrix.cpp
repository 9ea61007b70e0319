// The matrix instructions, with the lane layouts that AMD's matrix instruction calculator gives.

#include <cmath>
#include <cstring>
#include <numeric>

#include "double.h"

namespace {

// Lane l holds A[l % 16][k] and B[k][l % 16] in operand element e, and D[row][l % 16] in sum r; g is l / 16.
struct Layout {
    unsigned wave;
    int depth, elements, sums;
    int (*k)(int g, int e);
    int (*row)(int g, int r);
};

Layout layout_of(DoubleInstruction instruction) {
    const auto in_fours = [](int g, int i) { return 4 * g + i; };
    const auto in_eights = [](int g, int i) { return 8 * g + i; };
    const auto group = [](int g, int) { return g; };
    const bool is_fp8 = instruction.a >= DoubleType::Fp8;
    switch (instruction.family) {
    case DoubleFamily::Mfma:
        if (instruction.a == DoubleType::F64) return {64, 4, 1, 4, group, [](int g, int r) { return 4 * r + g; }};
        if (instruction.a == DoubleType::F32) return {64, 4, 1, 4, group, in_fours};
        return is_fp8 ? Layout{64, 32, 8, 4, in_eights, in_fours} : Layout{64, 16, 4, 4, in_fours, in_fours};
    case DoubleFamily::WmmaGfx11:
        return {32, 16, 16, 8, [](int, int e) { return e; }, [](int g, int r) { return 2 * r + g; }};
    default:
        if (is_fp8) return {32, 16, 8, 8, in_eights, in_eights};
        return {32, 16, 8, 8, [](int g, int e) { return 8 * (e / 4) + 4 * g + e % 4; }, in_eights};
    }
}

double fp8(uint8_t code, int mantissa, bool is_fnuz) {
    const int exponent = (code & 0x7f) >> mantissa, fraction = code % (1 << mantissa),
              bias = (1 << (6 - mantissa)) - !is_fnuz;
    double value = ldexp(fraction + (exponent ? 1 << mantissa : 0), std::max(exponent, 1) - bias - mantissa);
    if (!is_fnuz && exponent == 31) value = fraction ? NAN : INFINITY;
    if (is_fnuz ? code == 0x80 : (code & 0x7f) == 0x7f) value = NAN;
    return code & 0x80 ? -value : value;
}

double element(DoubleFamily family, DoubleType type, const void *operand, int e) {
    switch (type) {
    case DoubleType::F64: return static_cast<const double *>(operand)[e];
    case DoubleType::F32: return static_cast<const float *>(operand)[e];
    case DoubleType::F16: return static_cast<const _Float16 *>(operand)[e];
    case DoubleType::Bf16: {
        float value;
        const uint32_t bits = uint32_t(static_cast<const uint16_t *>(operand)[e]) << 16;
        return memcpy(&value, &bits, sizeof value), value;
    }
    default:
        return fp8(static_cast<const uint8_t *>(operand)[e], type == DoubleType::Fp8 ? 3 : 2,
                   family == DoubleFamily::Mfma);
    }
}

} // namespace

std::string multiply(DoubleInstruction instruction, const std::vector<LaneOperands> &lanes) {
    const Layout layout = layout_of(instruction);
    if (lanes.size() != layout.wave) return "a matrix instruction ran on a wave of another width";
    double operands[2][16][32];
    bool held[2][16][32] = {};
    for (unsigned lane = 0; lane < layout.wave; lane++) {
        for (int side = 0; side < 2; side++) {
            for (int e = 0; e < layout.elements; e++) {
                const int m = lane % 16, k = layout.k(lane / 16, e);
                const double value = element(instruction.family, side ? instruction.b : instruction.a,
                                             side ? lanes[lane].b : lanes[lane].a, e);
                if (held[side][m][k] && memcmp(&operands[side][m][k], &value, sizeof value)) {
                    return "the two halves of a wave hold different operands";
                }
                operands[side][m][k] = value;
                held[side][m][k] = true;
            }
        }
    }
    for (unsigned lane = 0; lane < layout.wave; lane++) {
        for (int r = 0; r < layout.sums; r++) {
            const double *a = operands[0][layout.row(lane / 16, r)], *b = operands[1][lane % 16];
            const double sum = std::inner_product(a, a + layout.depth, b, 0.0);
            if (instruction.a == DoubleType::F64) {
                static_cast<double *>(lanes[lane].sums)[r] += sum;
            } else {
                static_cast<float *>(lanes[lane].sums)[r] += sum;
            }
        }
    }
    return "";
}
