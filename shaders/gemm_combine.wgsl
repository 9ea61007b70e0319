// D = epilogue(sum of the terms, in order). One invocation writes one element, or one aligned run of four.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/epilogue.wgsl" %}

{% set run = 4 if quads else 1 %}
{# The loads that an invocation has in flight. #}
{% set at_once = 8 %}
alias Run = {{ "Quad" if quads else "Num" }};
{% if adds %}
{{ lib.input("terms", number, run) }}
{% endif %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = (group_index(group, groups) * GROUP + local) * {{ run }}u;
    let entry = index / (p.m * p.n);
    if entry >= p.results {
        return;
    }
    let row = index / p.n % p.m;
    let col = index % p.n;
    let first = at(p.terms, entry, row, col);
    var sum = Run();
{% if adds %}
    let apart = at(p.terms, p.results + entry, row, col) - first;
    for (var part = 0u; part < p.parts; part += {{ at_once }}u) {
{% for i in range(at_once) %}
        let term{{ i }} = load_terms(first + min(part + {{ i }}u, p.parts - 1u) * apart);
{% endfor %}
        // Adding the first term to zero would lose the sign of -0.
        sum = select(sum + term0, term0, part == 0u);
{% for i in range(1, at_once) %}
        sum = select(sum, sum + term{{ i }}, part + {{ i }}u < p.parts);
{% endfor %}
    }
{% else %}
    if p.parts > 0u {
        sum = Run({% for j in range(run) %}read_any(p.terms, first + {{ j }}u * p.terms.col), {% endfor %});
    }
{% endif %}
    begin_epilogue(entry);
    store_{{ "quad" if quads else "one" }}(row, col, sum);
    end_epilogue();
}
