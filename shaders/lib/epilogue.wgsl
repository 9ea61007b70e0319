// D = alpha * sum + beta * D, where a zero factor lets nothing of its term through.
// Takes bindings 1 to 3 and the parameters d, alpha, beta, m and n.
{% import "lib/macros.wgsl" as lib %}

{% if quads == "f32" %}
@group(0) @binding(1) var<storage, read_write> d: array<vec4f>;
{% elif quads == "f16" %}
@group(0) @binding(1) var<storage, read_write> d: array<vec2u>;
{% else %}
@group(0) @binding(1) var<storage, read_write> d: array<atomic<u32>>;
{% endif %}
{{ lib.factor("alpha", 2) }}
{{ lib.factor("beta", 3) }}

var<private> alpha: f32;
var<private> beta: f32;

fn begin_epilogue() {
    alpha = read_alpha();
    beta = read_beta();
}

// Rounds to nearest even. WGSL leaves the rounding and overflow of its own conversions open.
fn half_bits(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let magnitude = bits & 0x7fffffffu;
    let exponent = magnitude >> 23u;
    let shift = u32(clamp(126 - i32(exponent), 13, 31));
    let wide = select((magnitude & 0x7fffffu) | 0x800000u, magnitude - (112u << 23u), exponent > 112u);
    let rounded = (wide + (1u << (shift - 1u)) - 1u + ((wide >> shift) & 1u)) >> shift;
    return ((bits >> 16u) & 0x8000u) | select(min(rounded, 0x7c00u), 0x7e00u, magnitude > 0x7f800000u);
}

{% if quads %}
// Four sums of one row, from a column that is a multiple of four.
fn store_quad(entry: u32, row: u32, col: u32, sums: vec4f) {
    if row >= p.m || col >= p.n {
        return;
    }
    let i = at(p.d, entry, row, col) / 4u;
    var y = vec4f();
    if !is_zero(alpha) {
        y = alpha * sums;
    }
{% if quads == "f32" %}
    if !is_zero(beta) {
        y = fma(vec4f(beta), d[i], y);
    }
    d[i] = y;
{% else %}
    if !is_zero(beta) {
        y = fma(vec4f(beta), vec4f(unpack2x16float(d[i].x), unpack2x16float(d[i].y)), y);
    }
    d[i] = vec2u(half_bits(y.x) | (half_bits(y.y) << 16u), half_bits(y.z) | (half_bits(y.w) << 16u));
{% endif %}
}
{% else %}
{{ lib.store_bits("d") }}

fn store_one(entry: u32, row: u32, col: u32, sum: f32) {
    let i = at(p.d, entry, row, col);
    var y = 0.0;
    if !is_zero(alpha) {
        y = alpha * sum;
    }
    if p.d.size == 4u {
        if !is_zero(beta) {
            y = fma(beta, bitcast<f32>(atomicLoad(&d[i])), y);
        }
        store_bits_d(i, bitcast<u32>(y));
    } else {
        if !is_zero(beta) {
            y = fma(beta, unpack2x16float(atomicLoad(&d[i / 2u]) >> (i % 2u * 16u)).x, y);
        }
        store_bits_d(i, half_bits(y));
    }
}

fn store_quad(entry: u32, row: u32, col: u32, sums: vec4f) {
    if row >= p.m {
        return;
    }
{% for i in range(4) %}
    if col + {{ i }}u < p.n {
        store_one(entry, row, col + {{ i }}u, sums[{{ i }}]);
    }
{% endfor %}
}
{% endif %}
