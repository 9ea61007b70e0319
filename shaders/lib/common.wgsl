// What every kernel's parameters are made of. src/backend/wgpu/bind.rs fills these structs.
{% if number.real == "f64" %}
enable wgpu_f64;
{% endif %}

// The element types, and the constants, parameters and bindings that its file in src/op/family/ gives this kernel.
{{ declarations }}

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
