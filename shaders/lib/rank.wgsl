// The order of f32 values as that of integers. The two zeros are equal, and every NaN is the largest.

const PLUS_INFINITY = 0x7f800000u;
const MINUS_INFINITY = 0xff800000u;
const NOT_A_NUMBER = 0x7fc00000u;

fn ranks_of(bits: vec4u) -> vec4u {
    let sizes = bits & vec4u(~SIGN);
    return select(select(SIGN - sizes, SIGN + sizes, bits == sizes), vec4u(0xffffffffu), sizes > vec4u(PLUS_INFINITY));
}

fn bits_of(rank: u32) -> u32 {
    return select((SIGN - rank) | SIGN, rank - SIGN, rank >= SIGN);
}

fn highest(values: vec4u) -> u32 {
    return max(max(values.x, values.y), max(values.z, values.w));
}
