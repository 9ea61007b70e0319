// The sums of a product with one column, for which a whole tile's products pass through shared memory.
//
// NVIDIA's compiler counts all loads that cross a branch as one. So nothing between `fetch` and the sums loads from
// device memory, or it would also wait for the next tile.
{% set together = 12 %}

// A tile's products, then the sums of their blocks, and then room for loads that pass the end.
var<workgroup> products: array<Words, TILE_ENTRIES{{ " + TILE_ENTRIES / BLOCK" if uneven }} + {{ together }}>;
// Whether some product of this run was doubtful.
var<workgroup> doubted: atomic<u32>;

// This invocation's entries of the tile that is staged next.
var<private> fetched_rows: array<u32, 6>;
var<private> fetched_values: array<Num, 6>;

fn staged_at(place: u32) -> Num {
    return from_words(products[place]);
}

fn begin_staging(local: u32) {
    if local == 0u {
        atomicStore(&doubted, 0u);
    }
    workgroupBarrier();
}

fn fetch(first: u32, end: u32, local: u32) {
{% for i in range(6) %}
    let entry{{ i }} = min(first + {{ i }}u * GROUP + local, max(end, 1u) - 1u);
    fetched_rows[{{ i }}] = columns[entry{{ i }}];
    fetched_values[{{ i }}] = value(entry{{ i }});
{% endfor %}
}

fn stage(first: u32, end: u32, column: u32, local: u32) {
{% for i in range(6) %}
    let b{{ i }} = element(fetched_rows[{{ i }}], column);
{% endfor %}
    var least = NONE;
{% for i in range(6) %}
    let product{{ i }} = multiply(fetched_values[{{ i }}], b{{ i }});
    products[{{ i }}u * GROUP + local] = to_words(product{{ i }});
    least = min(least, top_word({{ "magnitude" if number.is_complex }}(product{{ i }})) << 1u);
{% endfor %}
    if least >= u32(LEAST_ORDINARY_FIELD) << (FIELD_SHIFT + 1u) {
        return;
    }
    if {% for i in range(6) %}is_doubtful(fetched_values[{{ i }}], b{{ i }}, product{{ i }}){{ " | " if not loop.last }}{% endfor %} {
        atomicStore(&doubted, 1u);
        for (var entry = first + local; entry < end;) {
            let term = careful_product(entry, column);
            products[entry - first] = to_words(term);
            // This adds zero, but keeps a compiler from starting the next trip's loads, which the last would leave open.
            entry += GROUP + (top_word(real_part(term)) & (p.panel >> 16u));
        }
    }
}

// A term of a block. Neighbours start at different places, and so use different banks.
fn in_block(block: u32, i: u32) -> Num {
    return staged_at(block * BLOCK + (block / 2u + i) % BLOCK);
}

fn end_staging(local: u32) {
    workgroupBarrier();
    is_careful = atomicLoad(&doubted) != 0u;
{% if uneven %}
    if local < TILE_ENTRIES / BLOCK {
        var sum = {% for i in range(8) %}in_block(local, {{ i }}u){{ " + " if not loop.last }}{% endfor %};
        if is_careful {
            sum = in_block(local, 0u);
            for (var i = 1u; i < BLOCK; i++) {
                sum = join(sum, in_block(local, i));
            }
        }
        products[TILE_ENTRIES + local] = to_words(sum);
    }
    workgroupBarrier();
{% endif %}
}

// Adds one member's part of some staged values, as four chains that advance side by side. Parts are of an odd length,
// so that members use different banks.
fn add_staged(so_far: Num, first: u32, end: u32, piece: Piece) -> Num {
    let each = ((end - first + piece.team - 1u) >> firstLeadingBit(piece.team)) | 1u;
    let start = first + piece.member * each;
    let after = min(start + each, end);
    var sum = so_far;
    if is_careful {
        for (var k = 0u; k < 4u; k++) {
            var chain = Num();
            for (var i = start + k; i < after; i += 4u) {
                chain = join(chain, staged_at(i));
            }
            sum = join(sum, chain);
        }
        return sum;
    }
    if start < after {
        var chains = array<Num, 4>();
        for (var i = start; i < after; i += {{ together }}u) {
{% for j in range(together) %}
            chains[{{ j % 4 }}] += select(Num(), staged_at(i + {{ j }}u), after - i > {{ j }}u);
{% endfor %}
        }
        sum = sum + chains[0] + chains[1] + chains[2] + chains[3];
    }
    return sum;
}

// One member's sum, in a tile whose first entry is `origin`.
fn share(piece: Piece, origin: u32) -> Num {
    var sum = Num();
    var first = piece.first - origin;
    let end = piece.end - origin;
{% if uneven %}
    if end >= first + 2u * BLOCK {
        let blocks = vec2u(div_ceil(first, BLOCK), end / BLOCK);
        sum = add_staged(sum, first, blocks.x * BLOCK, piece);
        sum = add_staged(sum, TILE_ENTRIES + blocks.x, TILE_ENTRIES + blocks.y, piece);
        first = blocks.y * BLOCK;
    }
{% endif %}
    return add_staged(sum, first, end, piece);
}
