// The scale and the codes of each block of x, or else each entry's largest finite magnitude. docs/formats.md has the rules.
//
// A team takes a block in runs of eight columns. It finds the extremes, and then reads the runs again, from cache, to
// write their codes. Its first member writes the scale. Values are held as bits, and quotients are rounded on integers,
// so no byte depends on how a driver divides or whether it flushes subnormals.
// The wide form assumes rows of whole runs of a 16- or 32-bit type, which start on 16 bytes.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

const NOT_FINITE = 0x7f800000u;

// The largest magnitudes among a block's positive values, and among its negative ones.
alias Extremes = vec2u;

var<workgroup> found: array<Extremes, GROUP>;

struct Run {
    low: vec4u,
    high: vec4u,
}

fn widened(kind: u32, bits: u32) -> u32 {
    let subnormal = bitcast<u32>(f32(bits & 0x3ffu) * 0x1p-24f) | ((bits & 0x8000u) << 16u);
    return select(bitcast<u32>(decode(kind, bits)), subnormal, (kind == F16) & ((bits & 0x7c00u) == 0u));
}

{% if wide %}
fn halves(kind: u32, bits: vec2u) -> vec4u {
    return vec4u(widened(kind, bits.x), widened(kind, bits.x >> 16u), widened(kind, bits.y), widened(kind, bits.y >> 16u));
}

fn load_run(entry: u32, row: u32, col: u32) -> Run {
    let first = at(p.x, entry, row, col);
    if p.x.kind == F32 {
        return Run(x[first / 4u], x[first / 4u + 1u]);
    }
    let bits = x[first / 8u];
    if p.x.kind == F16 {
        return Run(halves(F16, bits.xy), halves(F16, bits.zw));
    }
    return Run(halves(BF16, bits.xy), halves(BF16, bits.zw));
}
{% else %}
// Past the end of the row it is zero.
fn load_one(entry: u32, row: u32, col: u32) -> u32 {
    let byte = at(p.x, entry, row, min(col, p.n - 1u)) * size_of(p.x.kind);
    return select(0u, widened(p.x.kind, x[byte / 4u] >> (byte % 4u * 8u)), col < p.n);
}

fn load_run(entry: u32, row: u32, col: u32) -> Run {
    return Run(
{% for half in [0, 4] %}
        vec4u({% for j in range(half, half + 4) %}load_one(entry, row, col + {{ j }}u), {% endfor %}),
{% endfor %}
    );
}
{% endif %}

fn join(a: Extremes, b: Extremes) -> Extremes {
    return max(a, b);
}

fn take(so_far: Extremes, bits: u32) -> Extremes {
    let size = bits & ~SIGN;
{% if encodes %}
    // Of two equal magnitudes, the first gives Q4_0's scale its sign.
    let counts = (p.scaling != GGUF) | (size > max(so_far.x, so_far.y));
{% else %}
    let counts = size < NOT_FINITE;
{% endif %}
    return join(so_far, select(Extremes(0u), Extremes(size), vec2(counts & (bits < SIGN), counts & (bits >= SIGN))));
}

{% if encodes %}
{{ lib.store_bits("scales") }}
{{ lib.store_bits("extra") }}

fn has_exponents() -> bool {
    return p.scaling == POWER_OF_TWO || p.scaling == ROUNDED_UP;
}

fn number_of(bits: u32) -> UnboundedReal {
    return unbound_real(bitcast<f32>(bits));
}

fn digits_of(x: UnboundedReal) -> u32 {
    return (bitcast<u32>(x.mantissa) & 0x7fffffu) | 0x800000u;
}

// a / b for positive numbers, rounded to nearest, which is never a tie. A zero gives next to nothing.
fn divided(a: UnboundedReal, b: UnboundedReal) -> UnboundedReal {
    let divisor = digits_of(b);
    let carry = u32(digits_of(a) < divisor);
    let dividend = digits_of(a) << carry;
    let inverse = 1.0 / f32(divisor);
    let guess = u32(f32(dividend) * 0x1p23f * inverse);
    // The guess is a few units off, so the remainder fits although its terms wrap around.
    let rest = bitcast<i32>((dividend << 23u) - guess * divisor);
    let more = i32(floor(f32(rest) * inverse));
    let nearest = i32(guess) + more + i32(2 * (rest - more * i32(divisor)) > i32(divisor));
    return UnboundedReal(bitcast<f32>(nearest + ((BIAS - 1) << 23u)), a.exponent - b.exponent - i32(carry));
}

// The type of a scale: its mantissa's bits, its least normal exponent, and the codes of its largest value and of NaN.
struct Stored {
    mantissa: u32,
    least: i32,
    last: u32,
    not_a_number: u32,
}

fn stored_as(kind: u32) -> Stored {
    let is_half = kind == F16;
    if kind == F32 {
        return Stored(23u, -126, 0x7f7fffffu, 0x7fc00000u);
    }
    return Stored(select(3u, 10u, is_half), select(-6, -14, is_half), select(0x7eu, 0x7bffu, is_half), select(0x7fu, 0x7e00u, is_half));
}

// To nearest even, and not yet clamped. If it is `generous`, a subnormal is rounded up.
fn scale_code(ty: Stored, wanted: UnboundedReal, generous: bool) -> u32 {
    let exponent = max(wanted.exponent, ty.least);
    let shift = min(24u - ty.mantissa + u32(exponent - wanted.exponent), 26u);
    let twice = 2u * digits_of(wanted);
    let nearest = (1u << (shift - 1u)) - 1u + ((twice >> shift) & 1u);
    let added = select(nearest, (1u << shift) - 1u, generous & (wanted.exponent < ty.least));
    return ((twice + added) >> shift) + (u32(exponent - ty.least) << ty.mantissa);
}

fn scale_value(ty: Stored, code: u32) -> UnboundedReal {
    let above = max(code >> ty.mantissa, 1u) - 1u;
    return normalised(f32(code - (above << ty.mantissa)), ty.least + i32(above) - i32(ty.mantissa));
}

fn tensor_scale(entry: u32) -> u32 {
    let amax = min(side_word(p.largest, at(p.largest, entry, 0u, 0u)), MAX_AMAX);
    let wanted = divided(number_of(amax), normalised(6.0 * 448.0, 0));
    return select(scale_code(stored_as(F32), wanted, true), bitcast<u32>(1.0f), amax == 0u);
}

// What a block stores, and how its values become codes.
struct Choice {
    scale: u32,
    zero: u32,
    // What they are divided by, or for MX and GGUF multiplied by.
    factor: UnboundedReal,
    // The sign of the scale.
    flip: u32,
    // The largest magnitude that a code may stand for.
    ceiling: f32,
}

fn ratio(size: u32, factor: UnboundedReal) -> f32 {
    var exact = number_of(size);
    if has_exponents() || p.scaling == GGUF {
        exact = real_product(exact, factor);
    } else {
        exact = divided(exact, factor);
    }
    return with_field(exact.mantissa, BIAS + clamp(exact.exponent, -64, 64));
}

fn choose_power(amax: u32) -> Choice {
    let size = number_of(amax);
    let top = normalised(f32(p.top), 0);
    let saturates = digits_of(size) > digits_of(top);
    let exponent = max(size.exponent - top.exponent + i32((p.scaling == ROUNDED_UP) & saturates), -BIAS);
    // At the very top of f32, the last binade of codes would decode to infinity.
    let lower = bitcast<f32>(bitcast<u32>(power_of_two(top.exponent)) - (0x800000u >> u32(p.mantissa)));
    let ceiling = select(f32(p.top), lower, exponent + top.exponent > BIAS);
    return Choice(select(u32(exponent + BIAS), 0xffu, amax >= NOT_FINITE), 0u, UnboundedReal(1.0, -exponent), 0u, ceiling);
}

fn choose_float(extremes: Extremes, whole: u32) -> Choice {
    let amax = max(extremes.x, extremes.y);
    let ty = stored_as(p.scales.kind);
    let tensor = number_of(whole);
    // Fifteen steps of the largest f16.
    let ends = min(extremes, Extremes(bitcast<u32>(982560.0f)));
    let range = max(bitcast<u32>(bitcast<f32>(ends.x) + bitcast<f32>(ends.y)), 1u);
    let span = number_of(select(min(amax, MAX_AMAX), range, p.scaling == RANGE));
    let wanted = divided(span, real_product(normalised(f32(p.top), 0), tensor));
    let rounded = scale_code(ty, wanted, p.scaling != TWO_LEVEL && p.scaling != GGUF);
    var code = clamp(rounded, 1u, ty.last);
    var choice = Choice(0u, 0u, real_product(scale_value(ty, code), tensor), 0u, f32(p.top));
    // GGUF's codes come from the scale before it is rounded. A range that saturates keeps its proportions.
    var basis = choice.factor;
    if select(rounded > code, rounded == code, p.scaling == GGUF) {
        basis = wanted;
    }
    if amax == 0u {
        code = select(u32(1 - ty.least) << ty.mantissa, 0u, p.scaling == GGUF);
    }
    if p.scaling == RANGE {
        choice.zero = u32(round(min(ratio(ends.y, basis), 15.0)));
    }
    if p.scaling == GGUF {
        choice.factor = divided(UnboundedReal(1.0, 0), basis);
        choice.flip = select(0u, SIGN, p.bits == 4u && extremes.x >= extremes.y);
    }
    choice.scale = select(code | (choice.flip >> 16u), ty.not_a_number, amax >= NOT_FINITE);
    return choice;
}

fn code_of(bits: u32, choice: Choice) -> u32 {
    let size = min(ratio(bits & ~SIGN, choice.factor), choice.ceiling);
    let minus = (bits ^ choice.flip) & SIGN;
    var code: u32;
    if (p.scaling == GGUF) & (p.bits == 4u) {
        code = min(u32(flipped(size, minus) + 8.5), 15u);
    } else {
        let exponent = max(field_of(size) - BIAS, p.least);
        let even = i32(round(size * power_of_two(p.mantissa - exponent))) + ((exponent - p.least) << u32(p.mantissa));
        code = u32(even) | (minus >> (32u - p.bits));
        if p.is_integer != 0u {
            let level = select(even, (i32(2.0 * size) + 1) >> 1u, p.scaling == GGUF);
            let whole = i32(choice.zero) + select(level, -level, minus != 0u);
            code = select(bitcast<u32>(whole) & 0xffu, u32(clamp(whole, 0, 15)), p.bits == 4u);
        }
    }
    return code;
}

{% if not wide %}
{{ lib.store_bits("codes") }}
{% endif %}

// Four codes, from the lowest bits up.
fn packed_codes(values: vec4u, col: u32, choice: Choice) -> u32 {
    var word = 0u;
{% for j in range(4) %}
    word |= select(0u, code_of(values[{{ j }}], choice), {{ "true" if wide else "col + %du < p.n" | format(j) }}) << ({{ j }}u * p.bits);
{% endfor %}
    return word;
}

fn store_word(first: u32, bytes: u32, word: u32) {
{% if wide %}
    codes[first / 4u] = word;
{% else %}
    if first % 4u == 0u && bytes >= 4u {
        atomicStore(&codes[first / 4u], word);
        return;
    }
{% for j in range(4) %}
    if bytes > {{ j }}u {
        store_bits_codes(first + {{ j }}u, 1u, word >> {{ 8 * j }}u);
    }
{% endfor %}
{% endif %}
}

// A block that is not finite gets codes of zero.
fn store_run(entry: u32, row: u32, col: u32, choice: Choice, is_finite: bool) {
    let run = load_run(entry, row, col);
    let low = select(0u, packed_codes(run.low, col, choice), is_finite);
    let high = select(0u, packed_codes(run.high, col + 4u, choice), is_finite);
    let first = at(p.codes, entry, row, col / 8u * p.bits);
    let bytes = div_ceil(min(p.n - col, 8u) * p.bits, 8u);
    store_word(first, bytes, select(low, low | (high << 16u), p.bits == 4u));
    if bytes > 4u {
        store_word(first + 4u, bytes - 4u, high);
    }
}
{% endif %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let block = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    let downs = div_ceil(p.m, p.height);
    let acrosses = div_ceil(p.n, p.width);
    let entry = block / (downs * acrosses);
    let within = block % (downs * acrosses);
    // Neighbouring teams take blocks that are neighbours in x's memory.
    let down = select(within / acrosses, within % downs, p.goes_down != 0u);
    let across = select(within % acrosses, within / downs, p.goes_down != 0u);
    let row = down * p.height;
    let col = across * p.width;
    let per_row = div_ceil(min(p.width, p.n - col), 8u);
    // Teams past the end only keep the barriers company.
    let runs = select(0u, min(p.height, p.m - row) * per_row, block < p.blocks);

    var extremes = Extremes(0u);
    for (var i = member; i < runs; i += p.team) {
        let run = load_run(entry, row + i / per_row, col + i % per_row * 8u);
{% for j in range(8) %}
        extremes = take(extremes, run.{{ "low" if j < 4 else "high" }}[{{ j % 4 }}]);
{% endfor %}
    }
    {{ lib.join_team("extremes", "found", "join") }}
{% if encodes %}
    if member == 0u {
        found[local] = extremes;
    }
    workgroupBarrier();
    if member >= runs {
        return;
    }
    extremes = found[local - member];
    let is_finite = max(extremes.x, extremes.y) < NOT_FINITE;
    var whole = bitcast<u32>(1.0f);
    if p.scaling == TWO_LEVEL {
        whole = tensor_scale(entry);
    }
    var choice: Choice;
    if has_exponents() {
        choice = choose_power(max(extremes.x, extremes.y));
    } else {
        choice = choose_float(extremes, whole);
    }
    if member == 0u {
        store_bits_scales(at(p.scales, entry, down, across), size_of(p.scales.kind), choice.scale);
        if p.scaling == RANGE {
            store_bits_extra(at(p.extra, entry, down, across), 1u, select(0u, choice.zero, is_finite));
        } else if p.scaling == TWO_LEVEL && within == 0u {
            store_bits_extra(at(p.extra, entry, 0u, 0u), 4u, whole);
        }
    }
    for (var i = member; i < runs; i += p.team) {
        store_run(entry, row + i / per_row, col + i % per_row * 8u, choice, is_finite);
    }
{% else %}
    if member == 0u && runs > 0u {
        atomicMax(&largest[at(p.largest, entry, 0u, 0u)], max(extremes.x, extremes.y));
    }
{% endif %}
}
