// FP8 as f16, in which every FP8 value is exact.

// The high bytes of a word's two halves. The known-answer test has subnormals, since this relies on their
// not being flushed. NaN is right only if `with_nan`.
fn decode_pair(kind: u32, word: u32, with_nan: bool) -> vec2h {
    const BOTH = 0x10001u;
    var bits = word & (0xff00u * BOTH);
    if kind == E4M3 || kind == E4M3FNUZ {
        bits = (word & (0x8000u * BOTH)) | ((word >> 1u) & (0x3f80u * BOTH));
    }
    if with_nan {
        bits |= ((nan_marks(kind, word) >> 8u) & (0x80u * BOTH)) * 0xfcu;
    }
    if kind != E4M3 && kind != E4M3FNUZ && kind != E5M2 {
        // Moving bits is not enough for any other: E5M2FNUZ's top exponent is an ordinary one, where f16's is not.
        return vec2h(vec2f(decode(kind, word >> 8u), decode(kind, word >> 24u)));
    }
    return bitcast<vec2h>(bits) * select(select(128.0h, 256.0h, kind == E4M3), 1.0h, kind == E5M2);
}

// The top bit of each byte that is a NaN of a type with four exponent bits. Other bits are arbitrary.
fn nan_marks(kind: u32, word: u32) -> u32 {
    let magnitudes = word & 0x7f7f7f7fu;
    return select(select(0u, magnitudes + 0x01010101u, kind == E4M3), word & ~(magnitudes + 0x7f7f7f7fu), kind == E4M3FNUZ);
}

fn decode_word(kind: u32, word: u32, with_nan: bool) -> vec4h {
    let pairs = vec4h(decode_pair(kind, word << 8u, with_nan), decode_pair(kind, word, with_nan));
    // Where both inputs lie along k, it does not matter in which order they both have it.
    return pairs{{ ".xzyw" if not (a.along_k and b.along_k) }};
}
