{# Functions that load and store a number in an array of atomic parts. #}
{% macro accessors(load, store, array, number) %}
{% set is_double, parts = number.real == "f64", 2 if number.is_complex else 1 %}
fn {{ load }}(place: u32) -> Words {
{% for i in range(parts) %}
    let part{{ i }} = atomicLoad(&{{ array }}[PARTS * place + {{ i }}u]);
{% endfor %}
    return Words({% for i in range(parts) %}u32(part{{ i }}), {{ "u32(part%d >> 32u), " | format(i) if is_double }}{% endfor %});
}

fn {{ store }}(place: u32, value: Words) {
{% for i in range(parts) %}
{% if is_double %}
    atomicStore(&{{ array }}[PARTS * place + {{ i }}u], u64(value[{{ 2 * i }}]) | (u64(value[{{ 2 * i + 1 }}]) << 32u));
{% else %}
    atomicStore(&{{ array }}[PARTS * place + {{ i }}u], value{{ "[%d]" | format(i) if parts > 1 }});
{% endif %}
{% endfor %}
}
{%- endmacro %}
