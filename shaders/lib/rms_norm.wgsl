// y = x / sqrt(mean x² + eps) * weight, for rowwise.wgsl.
{% import "lib/quads.wgsl" as quads %}

{{ quads.input("weight", weight) }}
{{ quads.output("y", y) }}

const PADDING = 0u;

// The bits of the largest magnitude, the root of eps included, and the sum of the squares at the scale that suits it.
struct Summary {
    peak: u32,
    sum: f32,
}

fn no_summary() -> Summary {
    return Summary(p.root_of_eps, 0.0);
}

// The exponent that brings the peak near 1, so that the squares that matter are within range.
fn shift_of(peak: u32) -> i32 {
    return clamp(BIAS - i32(peak >> FIELD_SHIFT), 1 - BIAS, BIAS - 1);
}

// A subnormal is lifted on its bits, since a driver may flush it.
fn scaled(bits: u32, peak: u32) -> f32 {
    let value = real_from(bits);
    let shift = shift_of(peak);
    let of_subnormal = select(0.0, power_of_two(max(shift, 0) + 1 - BIAS), shift >= 0);
    return select(value * power_of_two(shift), lifted(value) * of_subnormal, field_of(value) == 0);
}

fn all_scaled(bits: vec4u, peak: u32) -> Quad {
    return quad({% for i in range(4) %}scaled(bits[{{ i }}], peak), {% endfor %});
}

fn with_peak(summary: Summary, bits: vec4u, col: u32) -> Summary {
    return Summary(max(summary.peak, highest(bits & vec4u(~SIGN))), 0.0);
}

fn with_sum(summary: Summary, bits: vec4u) -> Summary {
    let v = all_scaled(bits, summary.peak);
    return Summary(summary.peak, summary.sum + (fma(v.x, v.x, v.y * v.y) + fma(v.z, v.z, v.w * v.w)));
}

fn join(a: Summary, b: Summary) -> Summary {
    let peak = max(a.peak, b.peak);
    let sums = select(vec2f(b.sum, a.sum), vec2f(a.sum, b.sum), a.peak == peak);
    return Summary(peak, fma(sums.y, aligner(2 * shift_of(peak), 2 * shift_of(min(a.peak, b.peak))), sums.x));
}

// The sum gives way to the factor of the scaled elements.
fn settled(summary: Summary) -> Summary {
    let root = scaled(p.root_of_eps, summary.peak);
    return Summary(summary.peak, inverseSqrt(fma(summary.sum, real_from(p.inverse_width), root * root)));
}

fn finish(summary: Summary, bits: vec4u, weights: Quad, entry: u32, row: u32, col: u32) {
    let spoiled = select(0u, NOT_A_NUMBER, (summary.peak == 0u) | (summary.peak >= PLUS_INFINITY));
    // A compiler that regrouped these products could make them overflow. `reads_x` is 0 or 1.
    let hidden_zero = vec4u(p.reads_x >> 1u);
    let near_one = bitcast<vec4f>(bitcast<vec4u>(all_scaled(bits, summary.peak)) ^ hidden_zero);
    let normal = bitcast<vec4f>(bitcast<vec4u>(near_one * summary.sum) ^ hidden_zero);
    let values = normal * weights;
    store_quad_y(entry, row, col, bitcast<vec4f>(bitcast<vec4u>(values) | vec4u(spoiled)));
}
