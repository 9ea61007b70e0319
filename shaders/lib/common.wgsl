// The arguments that every kernel shares. Fields and bindings follow src/backend/launch/.
{% if number is defined and number.real == "f64" %}
enable wgpu_f64;
{% endif %}

const GROUP = 256u;

// A long launch is cut into several grids, each of which starts at some workgroup.
struct Grid {
    @size(16) first: u32,
}

// Positions count elements from the start of the binding. Negative strides wrap around.
struct Matrix {
    start: u32,
    batch: u32,
    row: u32,
    col: u32,
    // The last position in the binding.
    last: u32,
    // The type's number in `ElementType`.
    kind: u32,
    conj: u32,
    // Zero if the operand is absent. For a lesser input, which of their bindings it is in, from 1.
    place: u32,
}

// A host value in both precisions, unless `m` is present.
struct Factor {
    double: vec4u,
    single: vec4u,
    m: Matrix,
}

const F32 = 0u;
const F64 = 1u;
const C32 = 2u;
const C64 = 3u;
const F16 = 4u;
const BF16 = 5u;
const E4M3 = 6u;
const E5M2 = 7u;
const E4M3_FNUZ = 8u;
const E5M2_FNUZ = 9u;

fn size_of(kind: u32) -> u32 {
    return select(select(select(4u, 8u, kind > F32), 16u, kind == C64), select(2u, 1u, kind >= E4M3), kind >= F16);
}

@group(0) @binding(0) var<uniform> p: Params;

fn at(m: Matrix, entry: u32, row: u32, col: u32) -> u32 {
    return m.start + entry * m.batch + row * m.row + col * m.col;
}

// A grid is folded onto two axes, so the last row of the last one may hold workgroups with nothing to do.
fn group_index(group: vec3u, groups: vec3u) -> u32 {
    return p.grid.first + group.y * groups.x + group.x;
}

fn div_ceil(a: u32, b: u32) -> u32 {
    return (a + b - 1u) / b;
}
