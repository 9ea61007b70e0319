// How 4-bit codes of B are staged as they are, and decoded in registers.
//
// A fragment is loaded with four codes in each of its elements. Which invocation holds which element is hidden, but all
// are treated alike, so that does not matter. Two rows of B that are a fragment apart share a staged line: an element has
// a byte of each. Each half of those bytes then gives a fragment, and A is staged in the order of k that results.

// The SPIR-V gives these three their bodies: see src/backend/wgpu/spirv/elements.rs.
fn count_held(matrix: ptr<function, Right>) -> u32 {
    return 0u;
}

fn held(matrix: ptr<function, Right>, i: u32) -> f16 {
    return f16();
}

fn hold(matrix: ptr<function, Right>, i: u32, value: f16) {}

// E2M1 is decoded to this many times its value, for which the exponent's bias is a single bit.
const E2M1_GAIN = 4.0;

// Code `j` of each half of a word, less the zero points. Much of the work is the same for every `j`, and is done once.
fn decoded_pair(word: u32, zeros: vec2h, j: u32) -> vec2h {
{% if b.code == "e2m1" %}
    // Each code's sign over a bit that says it is not zero, and its magnitude, in which the subnormal loses its mantissa.
    let heads = (word & 0x88888888u) | ((word | (word << 1u) | (word << 2u)) & 0x77777777u);
    let tails = word & ((word >> 1u) | (word >> 2u) | 0xeeeeeeeeu);
    const PLACE = {{ 9 if in_f16 else 6 }}u;
    let moved = select(tails << (PLACE - 4u * j), tails >> (4u * j - PLACE), 4u * j > PLACE);
    return bitcast<vec2h>(((heads << (12u - 4u * j)) & 0xc000c000u) | (moved & (0x70007u << PLACE)));
{% elif in_f16 %}
    return bitcast<vec2h>(((word >> (4u * j)) & 0x000f000fu) | 0x64006400u) - (1024.0h + zeros);
{% else %}
    // There is no arithmetic on bf16. A code stays where it is in its byte, as a subnormal f16.
    let codes = unpack2x16float((word >> (j / 2u * 8u)) & (0x000f000fu << (j % 2u * 4u)));
    let terms = bitcast<vec2f>(vec2u(bitcast<u32>(zeros) << 16u, bitcast<u32>(zeros) & 0xffff0000u));
    return as_bf16(fma(codes, vec2f(f32(0x1000000u >> (j % 2u * 4u))), -terms).xyxy).xy;
{% endif %}
}

fn decoded(packed: Right, zero_points: Right, j: u32) -> Right {
    var matrix = packed;
    var zeros = zero_points;
    let count = count_held(&matrix);
    for (var i = 0u; i < count; i += 2u) {
        let pair = decoded_pair(
            bitcast<u32>(vec2h(held(&matrix, i), held(&matrix, i + 1u))),
            vec2h(held(&zeros, i), held(&zeros, i + 1u)),
            j,
        );
        hold(&matrix, i, pair.x);
        hold(&matrix, i + 1u, pair.y);
    }
    return matrix;
}

// Of each eight steps, one fragment gets 0, 4, 2 and 6, and the next gets the others.
fn land_a(piece: vec4u, line: u32, step: u32, is_within: bool) {
    let bits = select(vec4u(), piece, is_within);
    let low = bitcast<vec4h>(bits.xz);
    let high = bitcast<vec4h>(bits.yw);
    let slot = line * {{ pitch }}u + step % {{ depth }}u / {{ 2 * share.k }}u * {{ share.k // 2 }}u + step % {{ 2 * share.k }}u / 8u;
    staged[slot] = vec4h(low.xz, high.xz);
    staged[slot + {{ share.k // 4 }}u] = vec4h(low.yw, high.yw);
}

// Codes past the end of k meet zeros.
fn land_b(first: vec4u, second: vec4u, line: u32, step: u32) {
    const BYTES = vec4u(0x00ff00ffu);
    let even = (first & BYTES) | ((second << vec4u(8u)) & ~BYTES);
    let odd = ((first >> vec4u(8u)) & BYTES) | (second & ~BYTES);
    let slot = {{ tile.m * pitch }}u + line * {{ packed_pitch }}u + step % {{ depth }}u / 8u;
{% for i in range(4) %}
    staged[slot + {{ i }}u] = bitcast<vec4h>(vec2u(even[{{ i }}], odd[{{ i }}]));
{% endfor %}
}
