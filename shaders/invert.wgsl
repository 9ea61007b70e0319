// inverse = (A + shift I)⁻¹, by eliminating in [A + shift I, I]. Each invocation reads and writes one column of that, and
// sees the pivot's column in shared memory.
{% import "lib/macros.wgsl" as lib %}
{% include "lib/field.wgsl" %}
{% import "lib/rows.wgsl" as rows %}

{{ rows.find("offsets", "columns") }}

// With the pivot already swapped into its place.
var<workgroup> multipliers: array<Num, LARGEST_INVERSE>;
var<workgroup> chosen: u32;

fn place(row: u32, column: u32) -> u32 {
    return 2u * p.n * row + column;
}

// Every invocation runs this loop and the next. If a branch enclosed either, FXC would refuse the barriers between them.
fn choose(k: u32, is_due: bool) {
    var best = k;
    var greatest = Real(0);
    for (var row = 0u; row < p.n; row++) {
        if is_due {
            let value = from_words(work[place(row, k)]);
            multipliers[row] = value;
            if row >= k && magnitude(value) > greatest {
                best = row;
                greatest = magnitude(value);
            }
        }
    }
    if is_due {
        let pivot = multipliers[best];
        multipliers[best] = multipliers[k];
        multipliers[k] = pivot;
        chosen = best;
    }
}

fn eliminate(k: u32, column: u32, is_due: bool) {
    var top = Num();
    if is_due {
        top = from_words(work[place(chosen, column)]);
        work[place(chosen, column)] = work[place(k, column)];
    }
    let changes = !is_zero(top);
    var ratio = Num();
    if changes {
        ratio = divide(top, multipliers[k]);
    }
    for (var row = 0u; row < p.n; row++) {
        if changes {
            let own = place(row, column);
            work[own] = to_words(multiply_add(-multipliers[row], ratio, from_words(work[own])));
        }
    }
    if is_due {
        work[place(k, column)] = to_words(ratio);
    }
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let is_due = local < 2u * p.n;
    // With `&& is_due` in the loop's condition, FXC would take `p` to vary after it.
    let own_rows = select(0u, p.n, is_due);
    for (var row = 0u; row < own_rows; row++) {
        var value = from_real(Real(u32(local == p.n + row)));
        if local == row {
            value = read_factor(p.shift, 0u);
        }
        let entry = find(row, local);
        if entry != NONE {
            value += from_words(values[entry]);
        }
        work[place(row, local)] = to_words(value);
    }
    for (var k = 0u; k < p.n; k++) {
        choose(k, local == k);
        workgroupBarrier();
        eliminate(k, local, local > k && is_due);
        workgroupBarrier();
    }
    for (var row = 0u; row < p.n && local >= p.n && is_due; row++) {
        inverse[row * p.n + local - p.n] = work[place(row, local)];
    }
}
