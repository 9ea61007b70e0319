// The matrix instructions, with the lane layouts that AMD's matrix instruction calculator gives.
//
// To test the tests, HIP_DOUBLE_SUMS spoils the sums. With "wrong", "missing" or "doubled", one term of 1 or -1 is so
// in one sum of each fragment. With "rdna3", every family adds as gfx11 does. A suffix of "-late" spares the self-test.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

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
    const bool has_bytes = instruction.a >= DoubleType::Fp8;
    switch (instruction.family) {
    case DoubleFamily::DeepMfma:
        if (has_bytes) return {64, 128, 32, 4, [](int g, int e) { return 64 * (e / 16) + 16 * g + e % 16; }, in_fours};
        return {64, 32, 8, 4, in_eights, in_fours};
    case DoubleFamily::Mfma:
    case DoubleFamily::MfmaGfx950:
        if (instruction.a == DoubleType::F64) return {64, 4, 1, 4, group, [](int g, int r) { return 4 * r + g; }};
        if (instruction.a == DoubleType::F32) return {64, 4, 1, 4, group, in_fours};
        return has_bytes ? Layout{64, 32, 8, 4, in_eights, in_fours} : Layout{64, 16, 4, 4, in_fours, in_fours};
    case DoubleFamily::WmmaGfx11:
        return {32, 16, 16, 8, [](int, int e) { return e; }, [](int g, int r) { return 2 * r + g; }};
    default:
        if (has_bytes) return {32, 16, 8, 8, in_eights, in_eights};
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
    case DoubleType::I8: return static_cast<const int8_t *>(operand)[e];
    case DoubleType::Fp4: {
        constexpr double MAGNITUDES[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
        const int code = static_cast<const uint8_t *>(operand)[e / 2] >> e % 2 * 4;
        return code & 8 ? -MAGNITUDES[code & 7] : MAGNITUDES[code & 7];
    }
    default:
        return fp8(static_cast<const uint8_t *>(operand)[e], type == DoubleType::Fp8 ? 3 : 2,
                   family == DoubleFamily::Mfma);
    }
}

// The power of two at or under a value's magnitude, and 0 for 0.
double binade(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= uint64_t(0x7ff) << 52;
    return memcpy(&value, &bits, sizeof value), value;
}

// RDNA 3 adds two products at a time, as measured in ROCm/rocm-systems#12056. They and the sum are truncated to one
// grid. A term whose sign is not the sum's, even a zero, is negated by flipping its bits, and so is one unit too large.
float add_pair_as_rdna3(float sum, const double *a, const double *b, DoubleType type) {
    const double least_normal = type == DoubleType::Bf16 ? FLT_MIN : 0x1p-14;
    const auto flushed = [](double value) { return std::abs(value) < FLT_MIN ? std::copysign(0.0, value) : value; };
    const double terms[] = {flushed(sum), flushed(a[0]) * flushed(b[0]), flushed(a[1]) * flushed(b[1])};
    if (const double plain = terms[0] + terms[1] + terms[2]; !std::isfinite(plain)) return plain;
    double unit = 0;
    for (const double term : terms) unit = std::max(unit, binade(term) * 0x1p-26);
    if (unit == 0) return 0;
    // A product is placed by its factors' exponents, before it is normalised.
    const auto place = [&](double factor) { return std::max(binade(factor), least_normal); };
    for (int i = 0; i < 2; i++) {
        if (terms[1 + i] != 0) unit = std::max(unit, place(a[i]) * place(b[i]) * 0x1p-24);
    }
    int64_t units = 0;
    for (const double term : terms) {
        const int64_t magnitude = std::abs(term) / unit;
        units += std::signbit(term) == std::signbit(sum) ? magnitude : ~magnitude;
    }
    const float total = (std::signbit(sum) ? -units : units) * unit;
    return std::abs(total) < FLT_MIN ? 0 : total;
}

// The fault that HIP_DOUBLE_SUMS plants in an instruction with these rows of A, if any.
std::string planted_fault(const double *rows, int pitch, int depth) {
    static const std::string asked = getenv("HIP_DOUBLE_SUMS") ? getenv("HIP_DOUBLE_SUMS") : "";
    const size_t suffix = asked.find("-late");
    if (suffix == asked.npos) return asked;
    // The self-test's rows repeat after five.
    std::set<std::vector<double>> distinct;
    for (const double *row = rows; row < rows + 16 * pitch; row += pitch) {
        const double size = std::inner_product(row, row + depth, row, 0.0);
        if (size > 0) distinct.emplace(row, row + depth);
    }
    return distinct.size() > 5 ? asked.substr(0, suffix) : "";
}

// Spoils one term of the first sum, in the first instruction of a fragment.
void spoil_a_term(const std::string &fault, const double *a, const double *b, int depth, int sums,
                  const std::vector<LaneOperands> &lanes) {
    const auto is_fresh = [&](const LaneOperands &lane) {
        return std::count(static_cast<float *>(lane.sums), static_cast<float *>(lane.sums) + sums, 0.0f) == sums;
    };
    if (!std::all_of(lanes.begin(), lanes.end(), is_fresh)) return;
    const double added = fault == "wrong" ? -2 : fault == "missing" ? -1 : fault == "doubled" ? 1 : 0;
    for (int k = 0; k < depth; k++) {
        if (std::abs(a[k] * b[k]) == 1) *static_cast<float *>(lanes[0].sums) = added * a[k] * b[k];
    }
}

} // namespace

std::string multiply(DoubleInstruction instruction, const std::vector<LaneOperands> &lanes) {
    const Layout layout = layout_of(instruction);
    if (lanes.size() != layout.wave) return "a matrix instruction ran on a wave of another width";
    double operands[2][16][128];
    bool held[2][16][128] = {};
    for (unsigned lane = 0; lane < layout.wave; lane++) {
        for (int side = 0; side < 2; side++) {
            for (int e = 0; e < layout.elements; e++) {
                const DoubleType type = side ? instruction.b : instruction.a;
                // As Composable Kernel's tests have it, each group of lanes holds one block's scale, and its 4-bit
                // codes.
                const int m = lane % 16, k = type == DoubleType::Fp4 ? lane / 16 * 32 + e : layout.k(lane / 16, e);
                const int exponent = lanes[k / 32 * 16 + m].scales[side];
                const double code = element(instruction.family, type, side ? lanes[lane].b : lanes[lane].a, e);
                const double value = exponent == 127 ? code : exponent == 255 ? NAN : ldexp(code, exponent - 127);
                if (held[side][m][k] && memcmp(&operands[side][m][k], &value, sizeof value)) {
                    return "the two halves of a wave hold different operands";
                }
                operands[side][m][k] = value;
                held[side][m][k] = true;
            }
        }
    }
    const bool is_integer = instruction.a == DoubleType::I8;
    const bool is_narrow = instruction.a != DoubleType::F64 && instruction.a != DoubleType::F32 && !is_integer;
    const std::string fault = is_narrow ? planted_fault(operands[0][0], std::size(operands[0][0]), layout.depth) : "";
    if (!fault.empty()) spoil_a_term(fault, operands[0][0], operands[1][0], layout.depth, layout.sums, lanes);
    const bool is_rdna3 = is_narrow && (instruction.family == DoubleFamily::WmmaGfx11 || fault == "rdna3");
    for (unsigned lane = 0; lane < layout.wave; lane++) {
        for (int r = 0; r < layout.sums; r++) {
            const double *a = operands[0][layout.row(lane / 16, r)], *b = operands[1][lane % 16];
            if (is_rdna3) {
                float &sum = static_cast<float *>(lanes[lane].sums)[r];
                for (int k = 0; k < layout.depth; k += 2) sum = add_pair_as_rdna3(sum, a + k, b + k, instruction.a);
                continue;
            }
            const double sum = std::inner_product(a, a + layout.depth, b, 0.0);
            if (instruction.a == DoubleType::F64) {
                static_cast<double *>(lanes[lane].sums)[r] += sum;
            } else if (is_integer) {
                static_cast<uint32_t *>(lanes[lane].sums)[r] += int32_t(sum);
            } else {
                static_cast<float *>(lanes[lane].sums)[r] += sum;
            }
        }
    }
    return "";
}
