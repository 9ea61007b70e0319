// What the sparse kernels and the solvers need of `Num` beyond sums and products.
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}

fn real_part(x: Num) -> Real {
    return x{{ ".x" if number.is_complex }};
}

fn from_real(x: Real) -> Num {
    return {{ "Num(x, Real(0))" if number.is_complex else "x" }};
}

fn is_finite(x: Num) -> bool {
    return is_real_finite(real_part(x)){{ " && is_real_finite(x.y)" if number.is_complex }};
}

fn plain_quotient(a: Num, b: Num) -> Num {
{% if number.is_complex %}
    // By the ratio of b's parts, since their squares could overflow. Both are turned by -i if that puts the larger first.
    let turn = abs(b.y) > abs(b.x);
    let top = select(a, Num(a.y, -a.x), turn);
    let bottom = select(b, Num(b.y, -b.x), turn);
    let ratio = bottom.y / bottom.x;
    return fma(Num(top.y, -top.x), Num(ratio), top) / fma(bottom.y, ratio, bottom.x);
{% else %}
    return a / b;
{% endif %}
}

// Whether `q`, the plain quotient, can be relied on.
fn divides_plainly(a: Num, b: Num, q: Num) -> bool {
    return is_ordinary(b) && is_ordinary(a) && is_ordinary(q);
}

// Right across the whole range.
fn divide(a: Num, b: Num) -> Num {
    let q = plain_quotient(a, b);
    if divides_plainly(a, b, q) {
        return q;
    }
    return bound(quotient(unbound(a), unbound(b)));
}

// `a b + c`, right across the whole range.
fn guarded_multiply_add(a: Num, b: Num, c: Num) -> Num {
    let plain = multiply_add(a, b, c);
    if is_ordinary(plain) && !is_subnormal(a) && !is_subnormal(b) {
        return plain;
    }
    return bound(product_add(unbound(a), unbound(b), unbound(c)));
}
