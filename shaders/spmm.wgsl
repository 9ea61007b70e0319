// y = alpha A x + beta y, tile by tile, and each tile's share of a dot with y.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

alias Total = Num;
{% set is_single = staged %}
{% include "lib/tiles.wgsl" %}

{% if staged %}
// Half of a tile's products, and then the sums of their blocks.
var<workgroup> products: array<Words, HALF + HALF / BLOCK>;
var<private> own: array<Words, 6>;

fn staged_at(place: u32) -> Num {
    return from_words(products[place]);
}

// Adds one member's share of some staged values.
fn add_staged(so_far: Num, first: u32, end: u32, origin: u32, piece: Piece) -> Num {
    var sum = so_far;
{% set together = 4 if uneven else 8 %}
    for (var i = first + piece.member; i < end; i += {{ together }}u * piece.team) {
        // These loads are under way together.
{% for j in range(together) %}
        let term{{ j }} = staged_at(min(i + {{ j }}u * piece.team, end - 1u));
{% endfor %}
{% for j in range(together) %}
        sum += select(Num(), term{{ j }}, i + {{ j }}u * piece.team < end);
{% endfor %}
    }
    return sum;
}

// The place of a block's i-th term. Neighbours start at different places, and so use different banks.
fn in_block(block: u32, i: u32) -> u32 {
    return block * BLOCK + (block / 2u + i) % BLOCK;
}
{% endif %}
var<private> dot_share: Num;

fn nothing() -> Num {
    return Num();
}

fn value(entry: u32) -> Num {
{% if not staged %}
    if p.values.place == 0u {
        return from_real(Real(1));
    }
{% endif %}
    return conjugated(from_words(values[p.values.start + {{ "sources[entry]" if picks else "entry" }}]), p.values.conj);
}

fn element(row: u32, column: u32) -> Num {
    return conjugated(from_words(x[at(p.x, 0u, row, column)]), p.x.conj);
}

// A driver may have flushed a factor of a small product, or the product, or may flush a sum that it is in. Such a
// product is handed on as NaN, which `share` looks for.
fn unless_doubtful(a: Num, b: Num, plain: Num) -> Words {
    let is_doubtful = (field_of(magnitude(plain)) < LEAST_ORDINARY_FIELD) & !is_zero(a) & !is_zero(b);
    return select(to_words(plain), Words(NONE), is_doubtful);
}

fn stage(first: u32, end: u32, column: u32, local: u32) {
{% if staged %}
    if first < end {
{% for i in range(6) %}
        let entry{{ i }} = min(first + {{ i }}u * GROUP + local, end - 1u);
        let row{{ i }} = columns[entry{{ i }}];
        let a{{ i }} = value(entry{{ i }});
{% endfor %}
{% for i in range(6) %}
        let b{{ i }} = element(row{{ i }}, column);
{% endfor %}
        var least = NONE;
{% for i in range(6) %}
        own[{{ i }}] = to_words(multiply(a{{ i }}, b{{ i }}));
        least = min(least, top_word({{ "magnitude" if number.is_complex }}(from_words(own[{{ i }}]))) << 1u);
{% endfor %}
        if least < u32(LEAST_ORDINARY_FIELD) << (FIELD_SHIFT + 1u) {
{% for i in range(6) %}
            own[{{ i }}] = unless_doubtful(a{{ i }}, b{{ i }}, from_words(own[{{ i }}]));
{% endfor %}
        }
    }
{% endif %}
}

fn join(a: Num, b: Num) -> Num {
    let plain = a + b;
    if is_ordinary(plain) || (is_zero(a) && is_zero(b)) {
        return plain;
    }
    return bound(product_add(unbound(from_real(Real(1))), unbound(a), unbound(b)));
}

// As `add_staged`, from the matrix and with nothing flushed. The order and the rounding are the same, so that a power of
// two changes no other bit of a result.
fn add_again(so_far: Num, first: u32, end: u32, origin: u32, piece: Piece) -> Num {
    var sum = so_far;
    for (var i = first + piece.member; i < end; i += piece.team) {
{% if uneven %}
        var term = Num();
        for (var j = 0u; j < select(1u, BLOCK, i >= HALF); j++) {
            term = join(term, product_at(origin + select(i, in_block(i - HALF, j), i >= HALF), piece.column));
        }
        sum = join(sum, term);
{% else %}
        sum = join(sum, product_at(origin + i, piece.column));
{% endif %}
    }
    return sum;
}

fn product_at(entry: u32, column: u32) -> Num {
    return bound(product(unbound(value(entry)), unbound(element(columns[entry], column))));
}

{% macro add_half(add) %}
        var first = clamp(piece.first, origin, origin + HALF) - origin;
        let end = clamp(piece.end, origin + first, origin + HALF) - origin;
{% if uneven %}
        if end >= first + 2u * BLOCK {
            let blocks = vec2u(div_ceil(first, BLOCK), end / BLOCK);
            sum = {{ add }}(sum, first, blocks.x * BLOCK, origin, piece);
            sum = {{ add }}(sum, HALF + blocks.x, HALF + blocks.y, origin, piece);
            first = blocks.y * BLOCK;
        }
{% endif %}
        sum = {{ add }}(sum, first, end, origin, piece);
{% endmacro %}
// One member's sum.
fn share(piece: Piece, staged_from: u32, local: u32) -> Num {
    var sum = Num();
{% for half in range(2 if staged else 0) %}
    {
{% for i in range(3) %}
        products[{{ i }}u * GROUP + local] = own[{{ 3 * half + i }}];
{% endfor %}
        workgroupBarrier();
{% if uneven %}
        if local < HALF / BLOCK {
            products[HALF + local] = to_words({% for i in range(8) %}staged_at(in_block(local, {{ i }}u)){{ " + " if not loop.last }}{% endfor %});
        }
        workgroupBarrier();
{% endif %}
        let origin = staged_from + {{ half }}u * HALF;
{{ add_half("add_staged") }}
        workgroupBarrier();
    }
{% else %}
    for (var entry = piece.first + piece.member; entry < piece.end; entry += piece.team) {
        let a = value(entry);
        let b = element(columns[entry], piece.column);
        sum += from_words(unless_doubtful(a, b, multiply(a, b)));
    }
{% endfor %}
    if is_finite(sum) {
        return sum;
    }
    sum = Num();
{% if staged %}
    for (var origin = staged_from; origin < staged_from + 2u * HALF; origin += HALF) {
{{ add_half("add_again") }}
    }
{% else %}
    sum = add_again(sum, piece.first, piece.end, 0u, piece);
{% endif %}
    return sum;
}

fn add(a: Num, b: Num) -> Num {
    return a + b;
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

fn finish(row: u32, column: u32, sum: Num) {
    let alpha = read_factor(p.alpha, 0u);
    let beta = read_factor(p.beta, 0u);
    let i = at(p.y, 0u, row, column);
{% if not staged %}
    if p.values.place == 0u && offsets[row + 1u] - offsets[row] == 1u {
        y[i] = to_words(element(columns[offsets[row]], column));
        return;
    }
{% endif %}
    var old = Num();
    if !is_zero(beta) {
        old = from_words(y[i]);
    }
    let result = blend(alpha, select(sum, Num(), is_zero(alpha)), beta, old);
    y[i] = to_words(result);
    if p.dotted.place != 0u {
        dot_share = multiply_add(conjugated(read_wide(p.dotted, at(p.dotted, 0u, row, 0u)), 1u), result, dot_share);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = group_index(group, groups);
    dot_share = Num();
    fold(index, local);
    if p.dotted.place != 0u && index < p.tiles {
        let member = local;
        workgroupBarrier();
        {{ lib.join_team("dot_share", "totals", "add", "GROUP") }}
        if local == 0u {
            carries[p.first_dot + index] = dot_share;
        }
    }
}
