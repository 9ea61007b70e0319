{# Finding one's way in compressed rows. WGSL cannot pass an array to a function, so each is made for its arrays. #}
{% import "lib/macros.wgsl" as lib %}

{# `row_of(entry)`, among `p.rows` rows whose offsets start at `start` in `offsets`. #}
{% macro row_of(start) %}
fn row_of(entry: u32) -> u32 {
    {{ lib.partition("row", "p.rows", "offsets[" ~ start ~ " + i + 1u] <= entry") }}
    return row;
}
{%- endmacro %}

{# `find(row, column)`: the entry at a place, or NONE. #}
{% macro find(offsets, columns) %}
fn find(row: u32, column: u32) -> u32 {
    let first = {{ offsets }}[row];
    let len = {{ offsets }}[row + 1u] - first;
    {{ lib.partition("before", "len", columns ~ "[first + i] < column") }}
    if before < len && {{ columns }}[first + before] == column {
        return first + before;
    }
    return NONE;
}
{%- endmacro %}
