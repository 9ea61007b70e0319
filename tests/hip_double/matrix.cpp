// The matrix instructions, with the lane layouts that AMD's matrix instruction calculator gives.

#include <cstring>

#include "double.h"

namespace {

// Lane l holds A[l % 16][k] and B[k][l % 16] in operand element e, and D[row][l % 16] in sum r; g is l / 16.
struct Layout {
    unsigned wave;
    int elements, sums;
    int (*k)(int g, int e);
    int (*row)(int g, int r);
};

Layout layout_of(DoubleInstruction instruction) {
    switch (instruction) {
    case DoubleInstruction::Mfma16x16x16F16:
        return {64, 4, 4, [](int g, int e) { return 4 * g + e; }, [](int g, int r) { return 4 * g + r; }};
    case DoubleInstruction::WmmaGfx11F16:
        return {32, 16, 8, [](int, int e) { return e; }, [](int g, int r) { return 2 * r + g; }};
    default:
        return {32, 8, 8, [](int g, int e) { return 8 * (e / 4) + 4 * g + e % 4; }, [](int g, int r) { return 8 * g + r; }};
    }
}

} // namespace

std::string multiply(DoubleInstruction instruction, const std::vector<LaneOperands> &lanes) {
    const Layout layout = layout_of(instruction);
    if (lanes.size() != layout.wave) return "a matrix instruction ran on a wave of another width";
    float operands[2][16][16];
    bool held[2][16][16] = {};
    for (unsigned lane = 0; lane < layout.wave; lane++) {
        for (int side = 0; side < 2; side++) {
            for (int e = 0; e < layout.elements; e++) {
                const int m = lane % 16, k = layout.k(lane / 16, e);
                const float value = static_cast<const _Float16 *>(side ? lanes[lane].b : lanes[lane].a)[e];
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
            const float *a = operands[0][layout.row(lane / 16, r)], *b = operands[1][lane % 16];
            float &sum = static_cast<float *>(lanes[lane].sums)[r];
            for (int k = 0; k < 16; k++) sum += a[k] * b[k];
        }
    }
    return "";
}
