// dst = src times a power of two, rounded to the other precision; src/op/family/bit_copy.rs has the power. It works on
// the bits, so subnormals and NaN are the same on every driver. One invocation writes one element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}

const SIGN_BIT = 0x80000000u;

// `digits / 2^dropped` to nearest even, for digits below 2³¹.
fn rounded(digits: u32, dropped: u32) -> u32 {
    let by = min(dropped, 31u);
    return select((digits + (1u << (by - 1u)) - 1u + ((digits >> by) & 1u)) >> by, 0u, dropped > 31u);
}

fn narrowed(low: u32, high: u32, shift: i32) -> u32 {
    let sign_bit = high & SIGN_BIT;
    let field = i32((high >> 20u) & 0x7ffu);
    var top = ((high & 0xfffffu) << 10u) | (low >> 22u);
    var rest = low << 10u;
    if field == 0x7ff {
        return sign_bit | select(0x7f800000u, 0x7fc00000u, (top | rest) != 0u);
    }
    var exponent = max(field, 1) - 1023 + 127 + shift;
    top |= select(0u, 1u << 30u, field != 0);
    if top == 0u {
        top = rest >> 2u;
        rest = 0u;
        exponent -= 30;
    }
    if top == 0u {
        return sign_bit;
    }
    let up = 30u - firstLeadingBit(top);
    exponent -= i32(up);
    if exponent > 254 {
        return sign_bit | 0x7f800000u;
    }
    let digits = (top << up) | ((rest >> 1u) >> (31u - up)) | u32((rest << up) != 0u);
    return sign_bit | ((u32(max(exponent, 1) - 1) << 23u) + rounded(digits, u32(7 + max(1 - exponent, 0))));
}

// The low word, and the high one.
fn widened(bits: u32, shift: i32) -> vec2u {
    let sign_bit = bits & SIGN_BIT;
    let field = i32((bits >> 23u) & 0xffu);
    var digits = bits & 0x7fffffu;
    if field == 0xff {
        return vec2u(0u, sign_bit | select(0x7ff00000u, 0x7ff80000u, digits != 0u));
    }
    digits |= select(0u, 1u << 23u, field != 0);
    if digits == 0u {
        return vec2u(0u, sign_bit);
    }
    let up = 23u - firstLeadingBit(digits);
    let exponent = max(field, 1) - 127 + 1023 + shift - i32(up);
    if exponent > 2046 {
        return vec2u(0u, sign_bit | 0x7ff00000u);
    }
    digits <<= up;
    let left = 29 - max(1 - exponent, 0);
    if left < 0 {
        return vec2u(rounded(digits, u32(-left)), sign_bit);
    }
    let high = (u32(max(exponent, 1) - 1) << 20u) + ((digits >> 1u) >> u32(31 - left));
    return vec2u(digits << u32(left), sign_bit | high);
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups) * GROUP + local;
    let entry = index / (p.m * p.n);
    if entry >= p.count {
        return;
    }
    let row = index / p.n % p.m;
    let col = index % p.n;
    var of_unit = 0;
    if p.unit.place != 0u {
        of_unit = i32((unit[2u * p.unit.start + 1u] >> 20u) & 0x7ffu) - 1023;
    }
    for (var part = 0u; part < p.parts; part++) {
        let source = at(p.src, entry, row, col) * p.parts + part;
        let place = at(p.dst, entry, row, col) * p.parts + part;
        let flip = (p.src.conj & part) << 31u;
        if p.widens != 0u {
            let words = widened(src[source] ^ flip, p.exponent + of_unit);
            dst[2u * place] = words.x;
            dst[2u * place + 1u] = words.y;
        } else {
            dst[place] = narrowed(src[2u * source], src[2u * source + 1u] ^ flip, p.exponent - of_unit);
        }
    }
}
