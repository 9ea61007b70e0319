// y = alpha A x + beta y. A team strides through one row for one column and joins its sums as a fixed
// tree; its first member writes the element.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}

struct Params {
    grid: Grid,
    y: Matrix,
    x: Matrix,
    values: Matrix,
    list: Matrix,
    alpha: Factor,
    beta: Factor,
    rows: u32,
    columns: u32,
    longest: u32,
    team: u32,
}

@group(0) @binding(1) var<storage, read_write> y: array<Words>;
{{ lib.input("x", 2, number, 1) }}
@group(0) @binding(3) var<storage, read> values: array<Words>;
@group(0) @binding(4) var<storage, read> list: array<u32>;
@group(0) @binding(5) var<storage, read> offsets: array<u32>;
@group(0) @binding(6) var<storage, read> columns: array<u32>;
{{ lib.sides(7, 2) }}

var<workgroup> sums: array<Num, GROUP>;

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let item = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    let column = item % p.columns;
    // Teams past the end only keep the barriers company.
    var row = min(item / p.columns, p.rows - 1u);
    if p.list.place != 0u {
        row = list[p.list.start + row];
    }
    let first = offsets[row];
    let end = offsets[row + 1u];
    let wanted = item / p.columns < p.rows && end - first <= p.longest;
    var sum = Num();
    for (var entry = first + member; wanted && entry < end; entry += p.team) {
        let term = load_x(at(p.x, 0u, columns[entry], column));
        if p.values.place != 0u {
            sum = multiply_add(from_words(values[p.values.start + entry]), term, sum);
        } else {
            sum += term;
        }
    }
    for (var half = p.team / 2u; half > 0u; half /= 2u) {
        if member >= half && member < 2u * half {
            sums[local] = sum;
        }
        workgroupBarrier();
        if member < half {
            sum += sums[local + half];
        }
    }
    if wanted && member == 0u {
        let alpha = read_factor(p.alpha, 0u);
        let beta = read_factor(p.beta, 0u);
        let i = at(p.y, 0u, row, column);
        var result = Num();
        if !is_zero(alpha) {
            result = multiply(alpha, sum);
        }
        if !is_zero(beta) {
            result = multiply_add(beta, from_words(y[i]), result);
        }
        y[i] = to_words(result);
    }
}
