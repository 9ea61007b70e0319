// Conversions between f32 and the narrower types, on integer bits: WGSL leaves the rounding, overflow
// and NaN of its own open. With a constant `kind`, each folds down to its own case.

fn decode_fp8(kind: u32, code: u32) -> f32 {
    let magnitude = code & 0x7fu;
    let as_normal = bitcast<f32>((magnitude << (23u - mantissa_of(kind))) + ((127u - bias_of(kind)) << 23u));
    // A subnormal read as normal has half the smallest normal's exponent and a leading 1 too many.
    let finite = bitcast<u32>(min(as_normal, 2.0 * as_normal - bitcast<f32>((128u - bias_of(kind)) << 23u)));
    let special = select(0x7fc00000u, 0x7f800000u, has_infinity(kind) & (magnitude == top_of(kind) + 1u));
    let bits = select(finite, special, select(magnitude > top_of(kind), code == 0x80u, is_fnuz(kind)));
    return bitcast<f32>(bits | ((code & 0x80u) << 24u));
}

// The element in the low bits of `bits`. It has one exit, for the reason that unbounded.wgsl gives.
fn decode(kind: u32, bits: u32) -> f32 {
    var x: f32;
    if is_fp8(kind) {
        x = decode_fp8(kind, bits & 0xffu);
    } else if kind == F16 {
        x = unpack2x16float(bits).x;
    } else {
        x = bitcast<f32>(bits << select(0u, 16u, kind == BF16));
    }
    return x;
}

// Rounds to nearest even. FP8 saturates, and the others overflow to infinity.
fn encode(kind: u32, x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    if kind == F32 {
        return bits;
    }
    let magnitude = bits & 0x7fffffffu;
    let exponent = max(magnitude >> 23u, 1u);
    // Exponents below this one give subnormals, which drop more bits.
    let lowest = min(exponent, 128u - bias_of(kind));
    let shift = min(23u - mantissa_of(kind) + 128u - bias_of(kind) - lowest, 31u);
    let wide = magnitude - ((lowest - 1u) << 23u);
    let rounded = (wide + (1u << (shift - 1u)) - 1u + ((wide >> shift) & 1u)) >> shift;
    if !is_fp8(kind) {
        let infinity = top_of(kind) + 1u;
        return select(((bits >> 16u) & 0x8000u) | min(rounded, infinity), 0x7fffu, magnitude > 0x7f800000u);
    }
    let code = min(rounded, top_of(kind));
    let sign = select((bits >> 24u) & 0x80u, 0u, is_fnuz(kind) && code == 0u);
    return select(sign | code, select(0x7fu, 0x80u, is_fnuz(kind)), magnitude > 0x7f800000u);
}
