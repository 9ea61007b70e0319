// How a piece, which is eight neighbours in a line of an input, gets from memory to `staged`. `fetch_NAME` only
// loads it, so nothing waits for memory until `piece_NAME` is asked for its bits.
{% if a.type.is_fp8 %}
{% include "matrix/fp8.wgsl" %}
{% endif %}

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

fn stride_{{ n }}() -> u32 {
    return p.{{ n }}.{{ "col" if x.fetch.along_k else "row" }};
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
    let i{{ i }} = position + {{ i }}u * stride_{{ n }}();
    let x{{ i }} = extractBits(word_{{ n }}(i{{ i }} / {{ in_word }}u), i{{ i }} % {{ in_word }}u * {{ 8 * size }}u, {{ 8 * size }}u);
{% endfor %}
    return Fetched_{{ n }}(Piece_{{ n }}({% for i in range(8) %}(x{{ i }} << {{ i % in_word * 8 * size }}u){{ "," if (i + 1) % in_word == 0 else " |" }} {% endfor %}), 0u);
}

fn piece_{{ n }}(fetched: Fetched_{{ n }}, position: u32) -> Piece_{{ n }} {
    let shift = select(0u, position % {{ in_word }}u * {{ 8 * size }}u, stride_{{ n }}() == 1u);
    return Piece_{{ n }}(
{% for i in range(words) %}
        funnel(fetched.words[{{ i }}], fetched.{{ "next" if loop.last else "words[%d]" | format(i + 1) }}, shift),
{% endfor %}
    );
}
{% endif %}

// Zeroes what is past the end of k, which is `left` steps from the piece's start.
fn keep_{{ n }}(piece: Piece_{{ n }}, left: i32) -> Piece_{{ n }} {
{% if x.fetch.along_k %}
    return piece & Piece_{{ n }}({% for i in range(words) %}low_bits(left * {{ 8 * size }} - {{ 32 * i }}), {% endfor %});
{% else %}
    return select(Piece_{{ n }}(), piece, left > 0);
{% endif %}
}

// Four of its elements, in the fragments' type.
fn half_{{ n }}(piece: Piece_{{ n }}, is_second: bool, with_nan: bool) -> vec4<{{ scalar }}> {
{% if size == 1 %}
    return decode_word({{ x.fetch.type.kind }}, select(piece.x, piece.y, is_second), with_nan);
{% else %}
    let bits = select(piece.xy, piece.zw, is_second);
    return {{ "bitcast<vec4h>(bits)" if scalar == "f16" else "vec4f(" ~ lib.unpack(x.fetch.type, "bits", 8, 0, 4) ~ ")" }};
{% endif %}
}
{% endfor %}

fn low_bits(count: i32) -> u32 {
    return extractBits(0xffffffffu, 0u, u32(clamp(count, 0, 32)));
}
