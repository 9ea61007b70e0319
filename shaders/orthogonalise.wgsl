// One step of Gram-Schmidt within aggregates; src/op/family/orthogonalise.rs describes it. One invocation takes one row
// or one aggregate.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

fn factor(owner: u32, row: u32, column: u32) -> u32 {
    return (owner * p.width + row) * p.width + column;
}

fn settle(owner: u32) {
    let square = real_part(from_words(factors[factor(owner, p.column, p.column)]));
    var taken = Real(0);
    for (var row = 0u; row < p.column; row++) {
        let part = from_words(factors[factor(owner, row, p.column)]);
        taken += real_part(multiply(conjugated(part, 1u), part));
    }
    var scale = Real(0);
    if square > real_part(read_factor(p.negligible, 0u)) * taken && is_ordinary(from_real(square)) {
        scale = Real(1) / sqrt(square);
    }
    for (var column = p.column; column < p.width; column++) {
        let place = factor(owner, p.column, column);
        factors[place] = to_words(from_words(factors[place]) * scale);
    }
}

fn project(row: u32, done: u32) {
    let first = row * p.width;
    let norm = real_part(from_words(factors[factor(owners[row], done, done)]));
    var unit = Num();
    if !is_real_zero(norm) {
        unit = from_words(vectors[first + done]) / norm;
    }
    vectors[first + done] = to_words(unit);
    for (var column = done + 1u; column < p.width; column++) {
        let part = from_words(factors[factor(owners[row], done, column)]);
        vectors[first + column] = to_words(multiply_add(-unit, part, from_words(vectors[first + column])));
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let i = group_index(group, groups) * GROUP + local;
    if i >= p.count {
        return;
    }
    if p.settles != 0u {
        settle(i);
        return;
    }
    if p.column > 0u {
        project(i, p.column - 1u);
    }
    for (var column = 0u; column < p.width; column++) {
        var term = Num();
        if column >= p.column {
            let own = conjugated(from_words(vectors[i * p.width + p.column]), 1u);
            term = multiply(own, from_words(vectors[i * p.width + column]));
        }
        products[i * p.width + column] = to_words(term);
    }
}
