// The scale and the codes of each block of x, or else each entry's largest finite magnitude. docs/formats.md has the
// rules.
//
// A team takes a block in runs of eight columns. It finds the extremes, and then reads the runs again, from cache, to
// write their codes. Its first member writes the scale.
// The wide form assumes rows of whole runs of a 16- or 32-bit type, which start on 16 bytes.

constexpr u32 NOT_FINITE = 0x7f800000, SIGN_BIT = 0x80000000;

// The largest magnitudes among a block's positive values, and among its negative ones.
struct Extremes {
    u32 high, low;

    DEVICE u32 amax() const { return high > low ? high : low; }
};

struct Run {
    float at[8];
};

// Past the end of the row it is zero.
DEVICE Run load_run(const Params &p, u64 entry, u64 row, u64 col) {
    Run run;
    const auto load_as = [&](auto element) INLINED {
        typedef decltype(element) T;
        if constexpr (WIDE) {
            constexpr int LANES = 16 / sizeof(T);
            UNROLLED for (int first = 0; first < 8; first += LANES) {
                const Pack<T, LANES> values = load<T, LANES>(p.x.at<T>(entry, row, 0) + col + first);
                UNROLLED for (int j = 0; j < LANES; j++) run.at[first + j] = values.at[j].widen();
            }
        } else {
            const T *const first = p.x.at<T>(entry, row, col);
            UNROLLED for (int j = 0; j < 8; j++) run.at[j] = col + j < p.n ? first[j * p.x.col].widen() : 0.0f;
        }
    };
    if constexpr (WIDE) {
        p.x.kind == F32 ? load_as(f32{}) : p.x.kind == F16 ? load_as(f16{}) : load_as(bf16{});
    } else {
        with_kind<float>(p.x.kind, load_as);
    }
    return run;
}

DEVICE Extremes join(Extremes a, Extremes b) {
    return {a.high > b.high ? a.high : b.high, a.low > b.low ? a.low : b.low};
}

DEVICE Extremes take(const Params &p, Extremes so_far, float value) {
    const u32 bits = bit_cast<u32>(value), size = bits & ~SIGN_BIT;
#if ENCODES
    // Of two equal magnitudes, the first gives Q4_0's scale its sign.
    const bool counts = p.scaling != GGUF || size > so_far.amax();
#else
    const bool counts = size < NOT_FINITE;
#endif
    return join(so_far, {counts && bits < SIGN_BIT ? size : 0, counts && bits >= SIGN_BIT ? size : 0});
}

#if ENCODES
DEVICE bool has_exponents(const Params &p) { return p.scaling == POWER_OF_TWO || p.scaling == ROUNDED_UP; }
DEVICE UnboundedReal number_of(u32 bits) { return unbound(bit_cast<float>(bits)); }
DEVICE u32 digits_of(UnboundedReal x) { return (bit_cast<u32>(x.mantissa) & 0x7fffff) | 0x800000; }

// The nearest integer to a small positive number, with ties to even.
DEVICE int rounded(float x) { return bit_cast<u32>(x + 0x1p23f) & 0x7fffff; }

// The type of a scale: its mantissa's bits, its least normal exponent, and the codes of its largest value and of NaN.
struct Stored {
    int mantissa, least;
    u32 last, not_a_number;
};

DEVICE Stored stored_as(u32 kind) {
    return kind == F32   ? Stored{23, -126, 0x7f7fffff, 0x7fc00000}
           : kind == F16 ? Stored{10, -14, 0x7bff, 0x7e00}
                         : Stored{3, -6, 0x7e, 0x7f};
}

// To nearest even, and not yet clamped. If it is `generous`, a subnormal is rounded up.
DEVICE u32 scale_code(Stored ty, UnboundedReal wanted, bool generous) {
    const int exponent = most(wanted.exponent, ty.least);
    const int shift = least(24 - ty.mantissa + exponent - wanted.exponent, 26);
    const u32 twice = 2 * digits_of(wanted), nearest = (1u << (shift - 1)) - 1 + (twice >> shift & 1);
    const u32 added = generous && wanted.exponent < ty.least ? (1u << shift) - 1 : nearest;
    return ((twice + added) >> shift) + (u32(exponent - ty.least) << ty.mantissa);
}

DEVICE UnboundedReal scale_value(Stored ty, u32 code) {
    const int above = most(code >> ty.mantissa, 1) - 1;
    return normalised(float(code - (above << ty.mantissa)), ty.least + above - ty.mantissa);
}

DEVICE u32 tensor_scale(const Params &p, u64 entry) {
    const u32 amax = least(*p.largest.at<u32>(entry, 0, 0), MAX_AMAX);
    const UnboundedReal wanted = quotient(number_of(amax), normalised(6.0f * 448.0f, 0));
    return amax == 0 ? bit_cast<u32>(1.0f) : scale_code(stored_as(F32), wanted, true);
}

// A number that may lie below f32's range, as an f32 and a power of two that values are multiplied by first.
struct Split {
    float rest, boost;
};

DEVICE Split split(UnboundedReal x, bool divides) {
    const int moved = least(most(x.exponent, -100), 100);
    return {x.mantissa * power_of_two(x.exponent - moved), power_of_two(divides ? -moved : moved)};
}

// What a block stores, and how its values become codes.
struct Choice {
    u32 scale, zero;
    // What they are divided by, or for MX and GGUF multiplied by.
    Split factor;
    // The sign of the scale.
    u32 flip;
    // The largest magnitude that a code may stand for.
    float ceiling;
};

DEVICE float ratio(const Params &p, float size, Split factor) {
    if (has_exponents(p) || p.scaling == GGUF) return size * factor.boost * factor.rest;
    return size * factor.boost / factor.rest;
}

DEVICE Choice choose_power(const Params &p, u32 amax) {
    const float largest = u32(p.top);
    const UnboundedReal size = number_of(amax), top = normalised(largest, 0);
    const bool saturates = digits_of(size) > digits_of(top);
    const int exponent = most(size.exponent - top.exponent + (p.scaling == ROUNDED_UP && saturates), -BIAS);
    // At the very top of f32, the last binade of codes would decode to infinity.
    const float lower = bit_cast<float>(bit_cast<u32>(power_of_two(top.exponent)) - (0x800000u >> p.mantissa));
    const float ceiling = exponent + top.exponent > BIAS ? lower : largest;
    return {amax >= NOT_FINITE ? 0xff : u32(exponent + BIAS), 0, split({1, -exponent}, false), 0, ceiling};
}

DEVICE Choice choose_float(const Params &p, Extremes extremes, u32 whole) {
    const u32 amax = extremes.amax();
    const Stored ty = stored_as(p.scales.kind);
    const UnboundedReal tensor = number_of(whole);
    // Fifteen steps of the largest f16.
    const u32 reach = bit_cast<u32>(982560.0f);
    const float high = bit_cast<float>(least(extremes.high, reach)), low = bit_cast<float>(least(extremes.low, reach));
    const float largest = u32(p.top);
    const UnboundedReal span = p.scaling == RANGE ? unbound(high + low) : number_of(least(amax, MAX_AMAX));
    const UnboundedReal wanted = quotient(span, product(normalised(largest, 0), tensor));
    const u32 nearest = scale_code(ty, wanted, p.scaling != TWO_LEVEL && p.scaling != GGUF);
    u32 code = least(nearest ? nearest : 1, ty.last);
    const UnboundedReal factor = product(scale_value(ty, code), tensor);
    Choice choice = {0, 0, split(factor, true), 0, largest};
    // GGUF's codes come from the scale before it is rounded. A range that saturates keeps its proportions.
    const bool is_unrounded = p.scaling == GGUF ? nearest == code : nearest > code;
    const UnboundedReal basis = {is_unrounded ? wanted.mantissa : factor.mantissa,
                                 is_unrounded ? wanted.exponent : factor.exponent};
    if (amax == 0) code = p.scaling == GGUF ? 0 : u32(1 - ty.least) << ty.mantissa;
    if (p.scaling == RANGE) choice.zero = rounded(least(ratio(p, low, split(basis, true)), 15.0f));
    if (p.scaling == GGUF) {
        choice.factor = split(quotient(UnboundedReal{1, 0}, basis), false);
        choice.flip = p.bits == 4 && extremes.high >= extremes.low ? SIGN_BIT : 0;
    }
    choice.scale = amax >= NOT_FINITE ? ty.not_a_number : code | choice.flip >> 16;
    return choice;
}

DEVICE u32 code_of(const Params &p, float value, const Choice &choice) {
    const float size = least(ratio(p, absolute(value), choice.factor), choice.ceiling);
    const u32 minus = (bit_cast<u32>(value) ^ choice.flip) & SIGN_BIT;
    if (p.scaling == GGUF && p.bits == 4) return least(u32((minus ? -size : size) + 8.5f), 15u);
    const int mantissa = p.mantissa, lowest = p.least, exponent = most(field_of(size) - BIAS, lowest);
    const int even = rounded(size * power_of_two(mantissa - exponent)) + ((exponent - lowest) << mantissa);
    if (!p.is_integer) return even | minus >> (32 - u32(p.bits));
    const int level = p.scaling == GGUF ? (int(2 * size) + 1) >> 1 : even;
    const int code = int(choice.zero) + (minus ? -level : level);
    return p.bits == 4 ? least(most(code, 0), 15) : code & 0xff;
}

// A block that is not finite gets codes of zero.
DEVICE void store_run(const Params &p, u64 entry, u64 row, u64 col, const Choice &choice, bool is_finite) {
    const Run run = load_run(p, entry, row, col);
    const u32 bits = p.bits, count = WIDE ? 8 : least<u64>(p.n - col, 8);
    Pack<u32, 2> words = {};
    UNROLLED for (u32 j = 0; j < 8; j++) {
        if (is_finite && j < count) words.at[j / 4] |= code_of(p, run.at[j], choice) << (j % 4 * bits);
    }
    if (bits == 4) words.at[0] |= words.at[1] << 16;
    u8 *const first = p.codes.at<u8>(entry, row, 0) + col / 8 * bits;
    if constexpr (WIDE) {
        u32 *const to = reinterpret_cast<u32 *>(first);
        bits == 4 ? void(*to = words.at[0]) : store(to, words);
    } else {
        UNROLLED for (u32 j = 0; j < 8; j++) {
            if (8 * j < count * bits) first[j] = words.at[j / 4] >> (j % 4 * 8);
        }
    }
}
#endif

KERNEL run(const Params p) {
    const u32 team = p.team, local = local_index(), member = local % team;
    const u64 block = p.grid.group_index() * (GROUP / team) + local / team;
    const u32 downs = div_ceil<u32>(p.m, p.height), acrosses = div_ceil<u32>(p.n, p.width);
    const u64 entry = block / (u64(downs) * acrosses), within = block - entry * downs * acrosses;
    // Neighbouring teams take blocks that are neighbours in x's memory.
    const u32 line = p.goes_down ? downs : acrosses, slow = within / line, fast = within - u64(slow) * line;
    const u32 down = p.goes_down ? fast : slow, across = p.goes_down ? slow : fast;
    const u64 row = down * p.height, col = across * p.width;
    const u32 per_row = div_ceil<u32>(least(p.width, p.n - col), 8);
    // Teams past the end only keep the barriers company.
    const u32 runs = block < p.blocks ? least(p.height, p.m - row) * per_row : 0;

    Extremes extremes = {};
    ROLLED for (u32 i = member; i < runs; i += team) {
        const Run run = load_run(p, entry, row + i / per_row, col + i % per_row * 8);
        UNROLLED for (int j = 0; j < 8; j++) extremes = take(p, extremes, run.at[j]);
    }
    extremes = join_team(extremes, team, [](Extremes a, Extremes b) INLINED { return join(a, b); });
#if ENCODES
    Extremes *const found = shared<Extremes>();
    if (member == 0) found[local] = extremes;
    barrier();
    if (member >= runs) return;
    extremes = found[local - member];
    const bool is_finite = extremes.amax() < NOT_FINITE;
    const u32 whole = p.scaling == TWO_LEVEL ? tensor_scale(p, entry) : bit_cast<u32>(1.0f);
    const Choice choice = has_exponents(p) ? choose_power(p, extremes.amax()) : choose_float(p, extremes, whole);
    if (member == 0) {
        const auto store_scale = [&](auto bits) INLINED { *p.scales.at<decltype(bits)>(entry, down, across) = bits; };
        p.scales.kind == F32   ? store_scale(choice.scale)
        : p.scales.kind == F16 ? store_scale(u16(choice.scale))
                               : store_scale(u8(choice.scale));
        if (p.scaling == RANGE) *p.extra.at<u8>(entry, down, across) = is_finite ? choice.zero : 0;
        if (p.scaling == TWO_LEVEL && within == 0) *p.extra.at<u32>(entry, 0, 0) = whole;
    }
    ROLLED for (u32 i = member; i < runs; i += team) {
        store_run(p, entry, row + i / per_row, col + i % per_row * 8, choice, is_finite);
    }
#else
    if (member == 0 && runs > 0) atomic_max(p.largest.at<u32>(entry, 0, 0), extremes.amax());
#endif
}
