// y = join(y, 2^exponent * alpha * x * above / below * jitter), in unbounded numbers; src/op/family/pointwise.rs has
// the terms. One invocation writes one element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

{{ lib.input("x", number, 1) }}
{{ lib.input("above", number, 1) }}
{{ lib.input("below", number, 1) }}

fn jitter(key: u32) -> Real {
    var hash = key * 0x9e3779b1u;
    hash = (hash ^ (hash >> 15u)) * 0x85ebca77u;
    hash = (hash ^ (hash >> 13u)) * 0xc2b2ae3du;
    return Real(bitcast<f32>((hash & SIGN) | 0x3f000000u | ((hash << 1u) >> 9u)));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    let place = at(p.y, 0u, i, 0u);
    var old = negated(Num());
    if p.join != REPLACE || p.x.place == 0u {
        old = from_words(y[place]);
    }
    var given = old;
    if p.x.place != 0u {
        given = load_x(at(p.x, 0u, i, 0u));
    }
    let alpha = read_factor(p.alpha, 0u);
    let exponent = p.exponent;
    // A solver adds a multiple of one vector in every step.
    if p.join == ADD && (p.above.place | p.below.place | p.jitter) == 0u && abs(exponent) < 2 * TAME {
        let plain = multiply_add(alpha * power_of_two(exponent), given, old);
        if is_tame(alpha) & is_ordinary(plain) & !is_subnormal(given) {
            y[place] = to_words(plain);
            return;
        }
    }
    var term = unbound(given);
    if p.above.place != 0u {
        term = product(unbound(load_above(at(p.above, 0u, i, 0u))), term);
    }
    if p.below.place != 0u {
        term = quotient(term, unbound(load_below(at(p.below, 0u, i, 0u))));
    }
    if p.jitter != 0u {
        term = product(unbound(from_real(jitter(p.jitter + i))), term);
    }
    var result = select(negated(Num()), old, p.join == ADD);
    if !is_zero(alpha) {
        result = bound(product_add(shifted(unbound(alpha), exponent), term, unbound(result)));
    }
    if p.join >= LARGER {
        let greater = larger(magnitude(old), magnitude(result));
        let keeps_old = all(real_words(greater) == real_words(magnitude(result))) && !is_zero(old);
        result = from_real(select(greater, magnitude(select(result, old, keeps_old)), p.join >= SMALLER));
    }
    if p.join == SMALLER_POWER {
        result = from_real(bound_real(UnboundedReal(Real(1), unbound_real(real_part(result)).exponent)));
    }
    y[place] = to_words(result);
}
