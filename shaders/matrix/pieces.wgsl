// How a piece, which is eight neighbours in a line of an input, gets from memory to `staged`. `fetch_NAME` only
// loads it, so nothing waits for memory until `piece_NAME` is asked for its bits.
{% if a.type.is_fp8 %}
{% include "matrix/fp8.wgsl" %}
{% endif %}

// Four elements, from a position that is a multiple of four.
fn stage(position: u32, four: vec4<{{ scalar }}>) {
{% for i in range(4 // lanes) %}
    staged[position / {{ lanes }}u + {{ i }}u] = four{{ "[%d]" | format(i) if lanes == 1 }};
{% endfor %}
}

// The word that starts `shift` bits into `low` and goes on into `high`. No shift may be by 32.
fn funnel(low: u32, high: u32, shift: u32) -> u32 {
    return (low >> shift) | ((high << 1u) << (31u - shift));
}

{% for x in inputs %}
{% set n, size = x.name, x.fetch.type.size %}
{% set words, in_word = 2 * size, 4 // size %}
alias Piece_{{ n }} = vec{{ words }}u;

{% if x.fetch.wide %}
alias Item_{{ n }} = Piece_{{ n }};
alias Fetched_{{ n }} = Piece_{{ n }};

fn fetch_{{ n }}(position: u32) -> Fetched_{{ n }} {
    return {{ n }}[min(position, p.{{ n }}.last) / 8u];
}

fn piece_{{ n }}(fetched: Fetched_{{ n }}, position: u32) -> Piece_{{ n }} {
    return fetched;
}
{% else %}
alias Item_{{ n }} = u32;

// The whole words that a piece lies in.
struct Fetched_{{ n }} {
    words: Piece_{{ n }},
    next: u32,
}

fn word_{{ n }}(i: u32) -> u32 {
    return {{ n }}[min(i, p.{{ n }}.last / {{ in_word }}u)];
}

// For a stride of 1 along the line.
fn fetch_{{ n }}(position: u32) -> Fetched_{{ n }} {
    let i = position / {{ in_word }}u;
    return Fetched_{{ n }}(Piece_{{ n }}({% for i in range(words) %}word_{{ n }}(i + {{ i }}u), {% endfor %}), word_{{ n }}(i + {{ words }}u));
}

// For any other.
fn gather_{{ n }}(position: u32) -> Fetched_{{ n }} {
{% for i in range(8) %}
    let i{{ i }} = position + {{ i }}u * {{ x.stride }};
    let x{{ i }} = extractBits(word_{{ n }}(i{{ i }} / {{ in_word }}u), i{{ i }} % {{ in_word }}u * {{ 8 * size }}u, {{ 8 * size }}u);
{% endfor %}
    return Fetched_{{ n }}(Piece_{{ n }}({% for i in range(8) %}(x{{ i }} << {{ i % in_word * 8 * size }}u){{ "," if (i + 1) % in_word == 0 else " |" }} {% endfor %}), 0u);
}

// `position` is the piece's own, or any other that is as far into its word.
fn piece_{{ n }}(fetched: Fetched_{{ n }}, position: u32) -> Piece_{{ n }} {
    let shift = select(0u, position % {{ in_word }}u * {{ 8 * size }}u, {{ x.stride }} == 1u);
    return Piece_{{ n }}(
{% for i in range(words) %}
        funnel(fetched.words[{{ i }}], fetched.{{ "next" if loop.last else "words[%d]" | format(i + 1) }}, shift),
{% endfor %}
    );
}
{% endif %}

// Zeroes all but the first `count` elements of what was fetched from `position`.
fn keep_{{ n }}(fetched: Fetched_{{ n }}, position: u32, count: i32) -> Fetched_{{ n }} {
{% if x.fetch.wide %}
    let bits = count * {{ 8 * size }};
    return Piece_{{ n }}({% for i in range(words) %}low_bits(fetched[{{ i }}], bits - {{ 32 * i }}), {% endfor %});
{% else %}
    let bits = (count + select(0, i32(position % {{ in_word }}u), {{ x.stride }} == 1u)) * {{ 8 * size }};
    let words = Piece_{{ n }}({% for i in range(words) %}low_bits(fetched.words[{{ i }}], bits - {{ 32 * i }}), {% endfor %});
    return Fetched_{{ n }}(words, low_bits(fetched.next, bits - {{ 32 * words }}));
{% endif %}
}

fn put_{{ n }}(position: u32, piece: Piece_{{ n }}, with_nan: bool) {
{% for half in range(2) %}
{% set bits = "piece." ~ "xyzw"[half * size:half * size + size] %}
{% if size == 1 %}
    stage(position + {{ 4 * half }}u, decode_word({{ x.fetch.type.kind }}, {{ bits }}, with_nan));
{% elif scalar == "f32" %}
    stage(position + {{ 4 * half }}u, vec4f({{ lib.unpack(x.fetch.type, bits, 8, 0, 4) }}));
{% else %}
    stage(position + {{ 4 * half }}u, bitcast<vec4h>({{ bits }}));
{% endif %}
{% endfor %}
}
{% endfor %}

fn low_bits(word: u32, count: i32) -> u32 {
    return extractBits(word, 0u, u32(clamp(count, 0, 32)));
}
