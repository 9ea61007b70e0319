// y = alpha A x + beta y. A team strides through one row for one column and joins its sums as a fixed
// tree; its first member writes the element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% include "lib/row.wgsl" %}

{{ lib.input("x", number, 1) }}

var<workgroup> sums: array<Num, GROUP>;

// Orders numbers by their exponents, except that zero comes last.
fn rank_of(x: Num) -> u32 {
    let words = real_words({{ "magnitude(x)" if number.is_complex else "x" }});
    return {{ "(words << 1u)" if number.real == "f32" else "((words.y << 1u) | min(words.x, 1u))" }} - 1u;
}

fn value(entry: u32) -> Num {
    if p.values.place == 0u {
        return from_real(Real(1));
    }
    return from_words(values[p.values.start + entry]);
}

fn term(entry: u32, column: u32) -> Num {
    return load_x(at(p.x, 0u, columns[entry], column));
}

// One member's sum. Ones only add values, which may be subnormal, so those are never multiplied plainly.
fn share(first: u32, end: u32, column: u32) -> Num {
    var sum = Num();
    var least = vec2u(NONE);
    for (var entry = first; entry < end && p.values.place != 0u; entry += p.team) {
        let a = from_words(values[p.values.start + entry]);
        let b = term(entry, column);
        sum = multiply_add(a, b, sum);
        least = min(least, vec2u(rank_of(a), rank_of(b)));
    }
    // No driver flushes a factor or a product if that holds for the least of each.
    let fields = vec2i(least >> vec2u(FIELD_SHIFT + 1u));
    if (p.values.place != 0u) & (min(fields.x, fields.y) > 0) & (fields.x + fields.y >= BIAS + LEAST_ORDINARY_FIELD) {
        return sum;
    }
    var total = unbound(Num());
    for (var entry = first; entry < end; entry += p.team) {
        total = product_add(unbound(value(entry)), unbound(term(entry, column)), total);
    }
    return bound(total);
}

fn add(a: Num, b: Num) -> Num {
    let plain = a + b;
    if is_ordinary(plain) || (is_zero(a) && is_zero(b)) {
        return plain;
    }
    return bound(product_add(unbound(from_real(Real(1))), unbound(a), unbound(b)));
}

// `alpha sum + beta old`, where a term with a zero factor comes as zero.
fn blend(alpha: Num, sum: Num, beta: Num, old: Num) -> Num {
    if is_zero(beta) & all(to_words(alpha) == to_words(from_real(Real(1)))) {
        return sum;
    }
    let plain = multiply_add(beta, old, multiply(alpha, sum));
    let has_subnormal = is_subnormal(alpha) | is_subnormal(sum) | is_subnormal(beta) | is_subnormal(old);
    if !has_subnormal && (is_ordinary(plain) || (is_zero(sum) && is_zero(old))) {
        return plain;
    }
    return bound(product_add(unbound(beta), unbound(old), product(unbound(alpha), unbound(sum))));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    let column = item % p.width;
    let row = row_of(item / p.width);
    var sum = share(row.first + member, select(0u, row.end, row.is_wanted), column);
    {{ lib.join_team("sum", "sums", "add") }}
    if row.is_wanted && member == 0u {
        let alpha = read_factor(p.alpha, 0u);
        let beta = read_factor(p.beta, 0u);
        let i = at(p.y, 0u, row.index, column);
        var old = Num();
        if !is_zero(beta) {
            old = from_words(y[i]);
        }
        if p.values.place == 0u && row.end - row.first == 1u {
            y[i] = to_words(term(row.first, column));
            return;
        }
        y[i] = to_words(blend(alpha, select(sum, Num(), is_zero(alpha)), beta, old));
    }
}
