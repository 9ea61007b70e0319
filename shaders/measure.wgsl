// Shares of two squared lengths; src/op/family/measure.rs has the formula. Workgroups take the elements in turns.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

struct Squares {
    plain: UnboundedReal,
    divided: UnboundedReal,
}

var<workgroup> totals: array<Squares, GROUP>;

fn add_square(x: Unbounded, sum: UnboundedReal) -> UnboundedReal {
    return {{ "real_product_add(x.im, x.im, real_product_add(x.re, x.re, sum))" if number.is_complex else "real_product_add(x, x, sum)" }};
}

fn join(a: Squares, b: Squares) -> Squares {
    let one = UnboundedReal(Real(1), 0);
    return Squares(real_product_add(one, a.plain, b.plain), real_product_add(one, a.divided, b.divided));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups);
    if index >= p.groups {
        return;
    }
    var sums = Squares(UnboundedReal(Real(0), NOTHING), UnboundedReal(Real(0), NOTHING));
    for (var i = index * GROUP + local; i < p.count; i += p.groups * GROUP) {
        let given = x[at(p.x, 0u, i, 0u)];
{% for name in ["above", "below"] %}
        var of_{{ name }} = to_words(from_real(Real(1)));
        if p.{{ name }}.place != 0u {
            of_{{ name }} = {{ name }}[at(p.{{ name }}, 0u, i, 0u)];
        }
{% endfor %}
        let term = product(unbound(from_words(of_above)), unbound(from_words(given)));
        sums = Squares(add_square(term, sums.plain), add_square(quotient(term, unbound(from_words(of_below))), sums.divided));
    }
    let member = local;
    {{ lib.join_team("sums", "totals", "join", "GROUP") }}
    if local == 0u {
{% for field in ["plain.mantissa", "plain.exponent", "divided.mantissa", "divided.exponent"] %}
        shares[p.first + 4u * index + {{ loop.index0 }}u] = to_words(from_real(Real(sums.{{ field }})));
{% endfor %}
    }
}
