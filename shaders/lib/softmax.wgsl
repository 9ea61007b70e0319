// y = exp(x - max x) / sum exp(x - max x), for rowwise.wgsl.
{% import "lib/quads.wgsl" as quads %}

{{ quads.output("y", y) }}

const PADDING = MINUS_INFINITY;
// The exponential of anything further below zero is not a normal number.
const FAR = 87.3;

// The rank of the largest element, and the sum of the exponentials with that one subtracted.
struct Summary {
    peak: u32,
    sum: f32,
}

fn no_summary() -> Summary {
    return Summary(SIGN - PLUS_INFINITY, 0.0);
}

// Masks are told by their bits, and a difference that might overflow is not used.
fn share_of(bits: u32, peak: u32) -> f32 {
    let value = real_from(bits);
    let top = real_from(bits_of(peak));
    return select(exp(value - top), 0.0, (bits == MINUS_INFINITY) | (value < top - FAR));
}

fn shares_of(bits: vec4u, peak: u32) -> Quad {
    return quad({% for i in range(4) %}share_of(bits[{{ i }}], peak), {% endfor %});
}

fn with_peak(summary: Summary, bits: vec4u, col: u32) -> Summary {
    return Summary(max(summary.peak, highest(ranks_of(bits))), 0.0);
}

fn with_sum(summary: Summary, bits: vec4u) -> Summary {
    let shares = shares_of(bits, summary.peak);
    return Summary(summary.peak, summary.sum + ((shares.x + shares.y) + (shares.z + shares.w)));
}

fn join(a: Summary, b: Summary) -> Summary {
    let peak = max(a.peak, b.peak);
    let sums = select(vec2f(b.sum, a.sum), vec2f(a.sum, b.sum), a.peak == peak);
    return Summary(peak, fma(sums.y, share_of(bits_of(min(a.peak, b.peak)), peak), sums.x));
}

// The sum gives way to its inverse.
fn settled(summary: Summary) -> Summary {
    return Summary(summary.peak, 1.0 / summary.sum);
}

fn finish(summary: Summary, bits: vec4u, weights: Quad, entry: u32, row: u32, col: u32) {
    let spoiled = select(0u, NOT_A_NUMBER, (bits_of(summary.peak) & PLUS_INFINITY) == PLUS_INFINITY);
    let values = shares_of(bits, summary.peak) * summary.sum;
    store_quad_y(entry, row, col, bitcast<vec4f>(bitcast<vec4u>(values) | vec4u(spoiled)));
}
