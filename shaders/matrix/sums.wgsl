// How sums get from `finished` to D. Each share has a patch there for each slice of k, and a team of invocations.
// A member takes every {{ team }}th run of four sums in the patch, so its runs are {{ rows_apart }} rows apart.

// The run that is number `i` in the first slice. The slices are added in their order.
fn finished_run(i: u32) -> vec4f {
{% for slice in range(slices) %}
{% set first = (slice * shares * patch_len // lanes) ~ "u + i * " ~ (4 // lanes) ~ "u" %}
    let x{{ slice }} = vec4f({% for j in range(4 // lanes) %}finished[{{ first }} + {{ j }}u], {% endfor %});
{% endfor %}
    return x0{% for slice in range(1, slices) %} + x{{ slice }}{% endfor %};
}

{% if quads and runs > 1 %}
// Stores all of a member's runs, unless there is a C or one is not plain. Taken one at a time, they would leave the
// invocation waiting for each step's result. `row` and `col` count within the tile.
fn store_runs(tile: Tile, row: u32, col: u32, first: u32) -> bool {
    if output.uses_c || !output.uses_sum || !output.is_tame {
        return false;
    }
{% for i in range(runs) %}
    let sums{{ i }} = finished_run(first + {{ i * team }}u);
    var run{{ i }} = Blended(output.of_sum * sums{{ i }}, vec4f(output.of_y));
{% endfor %}
    var is_plain = true;
    if p.extent == FUSED {
{% for i in range(runs) %}
        run{{ i }} = tabulated(table[row + {{ i * rows_apart }}u], sums{{ i }}, vec4f(), false, true);
        is_plain &= all(run{{ i }}.of_y != vec4f());
{% endfor %}
    }
    if !(is_plain{% for i in range(runs) %} & are_plain(run{{ i }}.y, sums{{ i }}, vec4f()){% endfor %}) {
        return false;
    }
    if p.extent == FUSED {
{% for i in range(runs) %}
        run{{ i }}.y = activated_quad(run{{ i }}.y);
{% endfor %}
    }
{% for i in range(runs) %}
    if tile.row + row + {{ i * rows_apart }}u < p.m && tile.col + col < p.n {
        put_quad(quad_at(tile.row + row + {{ i * rows_apart }}u, tile.col + col), run{{ i }}.y * run{{ i }}.of_y);
    }
{% endfor %}
    return true;
}
{% endif %}

{% if quads %}
fn store_run(row: u32, col: u32, sums: vec4f) {
    store_quad(row, col, sums);
}
{% else %}
// Four 16-bit neighbours cover one whole word at least, which takes one store where each half of one takes two.
fn store_run(row: u32, col: u32, sums: vec4f) {
    let y = output.of_sum * sums;
    let is_whole = row < p.m && col + 4u <= p.n && p.d.col == 1u;
    if !(p.extent == PLAIN && p.d.kind == {{ half_kind }} && is_whole && output.is_tame && are_plain(y, sums, vec4f())) {
        store_quad(row, col, sums);
        return;
    }
    let bits = vec4u({% for j in range(4) %}encode({{ half_kind }}, y[{{ j }}]), {% endfor %});
    let i = at(p.d, output.in_d, row, col);
    if i % 2u == 0u {
        atomicStore(&d[i / 2u], bits.x | (bits.y << 16u));
        atomicStore(&d[i / 2u + 1u], bits.z | (bits.w << 16u));
    } else {
        store_bits_d(i, 2u, bits.x);
        atomicStore(&d[i / 2u + 1u], bits.y | (bits.z << 16u));
        store_bits_d(i + 3u, 2u, bits.w);
    }
}
{% endif %}
