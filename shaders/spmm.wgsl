// y = alpha A x + beta y, tile by tile, and each run's share of a dot with y.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

alias Total = Num;
{% set is_single = staged %}
{% include "lib/tiles.wgsl" %}

var<private> dot_share: Num;

// Whether a term may be so small that a driver would flush it, or a sum that it is in. Careful sums have the order and
// the rounding of plain ones, so that a power of two changes no other bit of a result.
var<private> is_careful: bool;

fn nothing() -> Num {
    return Num();
}

fn value(entry: u32) -> Num {
{% if not staged %}
    if p.values.place == 0u {
        return from_real(Real(1));
    }
{% endif %}
    return conjugated(from_words(values[{{ "sources[entry]" if picks else "entry" }}]), p.values.conj);
}

fn element(row: u32, column: u32) -> Num {
    return conjugated(from_words(x[at(p.x, 0u, 0u, column) + row * p.x.row]), p.x.conj);
}

fn is_doubtful(a: Num, b: Num, plain: Num) -> bool {
    return (field_of(magnitude(plain)) < LEAST_ORDINARY_FIELD) & !is_zero(a) & !is_zero(b);
}

fn careful_product(entry: u32, column: u32) -> Num {
    return bound(product(unbound(value(entry)), unbound(element(columns[entry], column))));
}

fn join(a: Num, b: Num) -> Num {
    let plain = a + b;
    if !is_careful || is_ordinary(plain) || (is_zero(a) && is_zero(b)) {
        return plain;
    }
    return bound(product_add(unbound(from_real(Real(1))), unbound(a), unbound(b)));
}

{% if staged %}
{% include "lib/staged.wgsl" %}
{% else %}
fn fetch(first: u32, end: u32, local: u32) {}

fn stage(first: u32, end: u32, column: u32, local: u32) {}

fn end_staging(local: u32) {}

// One member's sum.
fn share(piece: Piece, origin: u32) -> Num {
    var sum = Num();
    for (var entry = piece.first + piece.member; entry < piece.end; entry += piece.team) {
        let a = value(entry);
        let b = element(columns[entry], piece.column);
        // A doubtful product is handed on as NaN.
        let plain = multiply(a, b);
        sum += from_words(select(to_words(plain), Words(NONE), is_doubtful(a, b, plain)));
    }
    if is_finite(sum) {
        return sum;
    }
    sum = Num();
    for (var entry = piece.first + piece.member; entry < piece.end; entry += piece.team) {
        sum = join(sum, careful_product(entry, piece.column));
    }
    return sum;
}
{% endif %}

fn add(a: Num, b: Num) -> Num {
    return a + b;
}

// `alpha sum + beta old`, where a term with a zero factor comes as zero.
fn blend(alpha: Num, sum: Num, beta: Num, old: Num) -> Num {
    let plain = multiply_add(beta, old, multiply(alpha, sum));
    let has_subnormal = is_subnormal(alpha) | is_subnormal(sum) | is_subnormal(beta) | is_subnormal(old);
    if !has_subnormal && (is_ordinary(plain) || (is_zero(sum) && is_zero(old))) {
        return plain;
    }
    return bound(product_add(unbound(beta), unbound(old), product(unbound(alpha), unbound(sum))));
}

fn finish(row: u32, column: u32, sum: Num) {
    let i = at(p.y, 0u, row, column);
{% if not staged %}
    if p.values.place == 0u && offsets[row + 1u] - offsets[row] == 1u {
        y[i] = to_words(element(columns[offsets[row]], column));
        return;
    }
{% endif %}
    var result = sum;
    if p.is_plain == 0u {
        let alpha = read_factor(p.alpha, 0u);
        let beta = read_factor(p.beta, 0u);
        var old = Num();
        if !is_zero(beta) {
            old = from_words(y[i]);
        }
        result = blend(alpha, select(sum, Num(), is_zero(alpha)), beta, old);
    }
    y[i] = to_words(result);
    if p.dotted.place != 0u {
        dot_share = multiply_add(conjugated(read_wide(p.dotted, at(p.dotted, 0u, row, 0u)), 1u), result, dot_share);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups);
    dot_share = Num();
    is_careful = true;
{% if staged %}
    begin_staging(local);
{% endif %}
    fold(index, local);
    if p.dotted.place != 0u && index < p.runs {
        workgroupBarrier();
        {{ lib.join_group("dot_share", "totals", "add") }}
        if local == 0u {
            carries[p.first_dot + index] = dot_share;
        }
    }
}
