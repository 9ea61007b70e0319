// Reading the lesser inputs, which share {{ sides }} bindings.

// It has one exit, as `group_edge` has, which reads through it.
fn side_word(m: Matrix, i: u32) -> u32 {
    var word: u32;
{% for i in range(sides) %}
    {{ "else " if not loop.first }}{{ "if m.place == %du " | format(i + 1) if not loop.last }}{
        word = side{{ i }}[i];
    }
{% endfor %}
    return word;
}

// An element of the compute type.
fn read_wide(m: Matrix, position: u32) -> Num {
    return conjugated(from_words(Words({% for i in range(number.size // 4) %}side_word(m, position * {{ number.size // 4 }}u + {{ i }}u), {% endfor %})), m.conj);
}

// An element of any type that computes in it.
fn read_any(m: Matrix, position: u32) -> Num {
{% if number.name == "f32" %}
    let byte = position * size_of(m.kind);
    return decode(m.kind, side_word(m, byte / 4u) >> (byte % 4u * 8u));
{% else %}
    return read_wide(m, position);
{% endif %}
}

fn host_value(factor: Factor) -> Num {
    return from_words(factor.{{ "single" if number.real == "f32" else "double" }}.{{ "xyzw"[:number.size // 4] }});
}

fn read_factor(factor: Factor, entry: u32) -> Num {
    if factor.m.place != 0u {
        return read_wide(factor.m, at(factor.m, entry, 0u, 0u));
    }
    return host_value(factor);
}

// One column of an entry's row in a table, or the entry itself if there is no table.
fn listed(table: Matrix, entry: u32, column: u32) -> u32 {
    if table.place == 0u {
        return entry;
    }
    return side_word(table, 2u * at(table, entry, 0u, column));
}
