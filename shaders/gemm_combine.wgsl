// D = epilogue(sum of the terms, in order). One invocation writes one element, or one aligned run of four.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/epilogue.wgsl" %}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let index = (group_index(group, groups) * GROUP + local) * {{ 4 if quads else 1 }}u;
    let entry = index / (p.m * p.n);
    if entry >= p.results {
        return;
    }
    let row = index / p.n % p.m;
    let col = index % p.n;
    var sum = {{ "Quad" if quads else "Num" }}();
    for (var part = 0u; part < p.parts; part++) {
        let i = at(p.terms, part * p.results + entry, row, col);
{% if quads %}
        let term = Quad({% for j in range(4) %}read_any(p.terms, i + {{ j }}u * p.terms.col), {% endfor %});
{% else %}
        let term = read_any(p.terms, i);
{% endif %}
        // Adding the first term to zero would lose the sign of -0.
        sum = select(sum + term, term, part == 0u);
    }
    begin_epilogue(entry);
    store_{{ "quad" if quads else "one" }}(row, col, sum);
    end_epilogue();
}
