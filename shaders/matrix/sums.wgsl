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

// As `begin_epilogue`, which would jump past every absent factor.
fn begin_sums(entry: u32) {
    if p.extent == PLAIN {
        output = Output(entry, entry, entry, true, false, true, host_value(p.factors[ALPHA]), 0.0, 1.0, 0.0);
{% if by_rows %}
        rows_end = group_edge(entry + 1u, p.m);
{% endif %}
    } else {
        begin_epilogue(entry);
    }
}

// As `encode`, for values that are not NaN, in half the instructions or fewer for a 16-bit type.
fn encode_numbers(kind: u32, x: vec4f) -> vec4u {
    let bits = bitcast<vec4u>(x);
    if kind == BF16 {
        return (bits + 0x7fffu + ((bits >> vec4u(16u)) & vec4u(1u))) >> vec4u(16u);
    }
    if kind == F16 {
        // A power of two makes the last place a unit, and WGSL's `round` takes ties to even. 2^16 becomes infinity.
        let magnitude = min(bits & vec4u(0x7fffffffu), vec4u(143u << 23u));
        let exponent = max(magnitude & vec4u(0x7f800000u), vec4u(113u << 23u));
        let units = round(bitcast<vec4f>(magnitude) * bitcast<vec4f>((264u << 23u) - exponent));
        let places = bitcast<vec4u>(units + 8388608.0) & vec4u(0xfffu);
        return ((bits >> vec4u(16u)) & vec4u(0x8000u)) | (places + (exponent >> vec4u(13u)) - (113u << 10u));
    }
    return vec4u({% for j in range(4) %}encode(kind, x[{{ j }}]), {% endfor %});
}

{% if quads %}
// The table of the epilogue's parts takes the place of the inputs, since shared memory limits the workgroups on a compute unit.
fn set_table(i: u32, parts: vec4f) {
{% if scalar == "f32" %}
    stage(4u * i, parts);
{% else %}
    stage(8u * i, bitcast<vec4h>(parts.xy));
    stage(8u * i + 4u, bitcast<vec4h>(parts.zw));
{% endif %}
}

fn staged_four(position: u32) -> vec4<{{ scalar }}> {
{% if lanes == 1 %}
    return vec4({% for i in range(4) %}staged[position + {{ i }}u], {% endfor %});
{% else %}
    return staged[position / 4u];
{% endif %}
}

fn table(i: u32) -> vec4f {
{% if scalar == "f32" %}
    return staged_four(4u * i);
{% else %}
    return vec4f(bitcast<vec2f>(staged_four(8u * i)), bitcast<vec2f>(staged_four(8u * i + 4u)));
{% endif %}
}

// The least and the greatest of some magnitudes, as bits without the sign, among which NaN is the greatest.
// The least is kept one lower, so that a zero wraps around and does not count.
const NO_ENDS = vec2u(0xffffffffu, 0u);

fn with_run(ends: vec2u, run: vec4f) -> vec2u {
    let bits = bitcast<vec4u>(run) << vec4u(1u);
    let lower = bits - 1u;
    return vec2u(
        min(min(ends.x, min(lower.x, lower.y)), min(lower.z, lower.w)),
        max(max(ends.y, max(bits.x, bits.y)), max(bits.z, bits.w)),
    );
}

fn values_of(ends: vec2u) -> vec2f {
    return bitcast<vec2f>(vec2u(ends.x + 1u, ends.y) >> vec2u(1u));
}

// Whether `of_sum` times any sum between these is plain.
fn scale_plainly(ends: vec2u) -> bool {
    let sums = values_of(ends).xyxy;
    return are_plain(output.of_sum * sums, sums, vec4f(0.0));
}

// Stores a member's runs as if they were plain, and takes them into `ends`.
fn store_scaled(row: u32, col: u32, first: u32, ends: vec2u) -> vec2u {
    var all = ends;
{% for i in range(runs) %}
    let sums{{ i }} = finished_run(first + {{ i * team }}u);
{% endfor %}
{% for i in range(runs) %}
    if row + {{ i * rows_apart }}u < {{ lib.rows_end(by_rows) }} && col < p.n {
        all = with_run(all, sums{{ i }});
        put_quad(quad_at(row + {{ i * rows_apart }}u, col), encode_numbers({{ quads.kind }}, output.of_sum * sums{{ i }} * output.of_y));
    }
{% endfor %}
    return all;
}

// Every invocation calls it, when none is using `finished`.
fn holds_for_all(local: u32, holds: bool) -> bool {
    let flag = &finished[0];
    if local == 0u {
        *flag = {{ "1.0" if lanes == 1 else "vec4f(1.0)" }};
    }
    workgroupBarrier();
    if !holds {
        *flag = {{ "0.0" if lanes == 1 else "vec4f(0.0)" }};
    }
    return workgroupUniformLoad(flag){{ ".x" if lanes > 1 }} != 0.0;
}

{% if runs > 1 %}
// Stores all of a member's runs in a fused epilogue, unless there is a C or one may not be plain. Taken one at a time,
// they would leave the invocation waiting for each step's result. `row` and `col` count within the tile.
fn store_fused(tile: Tile, row: u32, col: u32, first: u32) -> bool {
    if p.extent != FUSED || output.uses_c || !output.uses_sum {
        return false;
    }
    var is_plain = all(transpose(of_cols)[2] != vec4f(0.0));
    var of_sums = NO_ENDS;
{% for i in range(runs) %}
    let sums{{ i }} = finished_run(first + {{ i * team }}u);
    let row{{ i }} = table(row + {{ i * rows_apart }}u);
    var run{{ i }} = tabulated(row{{ i }}, sums{{ i }}, vec4f(0.0), false, true);
    of_sums = with_run(of_sums, sums{{ i }});
    is_plain &= (row{{ i }}.z != 0.0){% for j in range(4) %} & is_ordinary(run{{ i }}.y[{{ j }}]){% endfor %};
{% endfor %}
    if !is_plain || is_subnormal(values_of(of_sums).x) {
        return false;
    }
    if p.activation == RELU {
{% for i in range(runs) %}
        run{{ i }}.y = max(run{{ i }}.y, vec4f(0.0));
{% endfor %}
    } else if p.activation != 0u {
{% for i in range(runs) %}
        run{{ i }}.y = vec4f({% for j in range(4) %}gated_number(run{{ i }}.y[{{ j }}]), {% endfor %});
{% endfor %}
    }
{% for i in range(runs) %}
    output.largest = larger(output.largest, values_of(with_run(NO_ENDS, run{{ i }}.y)).y);
    put_quad(quad_at(tile.row + row + {{ i * rows_apart }}u, tile.col + col), encode_numbers({{ quads.kind }}, run{{ i }}.y * run{{ i }}.of_y));
{% endfor %}
    return true;
}
{% endif %}

fn store_run(row: u32, col: u32, sums: vec4f) {
    store_quad(row, col, sums);
}
{% else %}
{% set half_kind = "BF16" if a.type.kind == "BF16" else "F16" %}
// Four 16-bit neighbours cover one whole word at least, which takes one store where each half of one takes two.
fn store_run(row: u32, col: u32, sums: vec4f) {
    let y = output.of_sum * sums;
    let is_whole = row < {{ lib.rows_end(by_rows) }} && col + 4u <= p.n && p.d.col == 1u;
    if !(p.extent == PLAIN && p.d.kind == {{ half_kind }} && is_whole && output.is_tame && are_plain(y, sums, vec4f())) {
        store_quad(row, col, sums);
        return;
    }
    let bits = encode_numbers({{ half_kind }}, y);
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
