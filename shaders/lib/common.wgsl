// The arguments that every kernel shares. Fields and bindings follow src/backend/launch.rs.

const GROUP = 256u;

// Positions count elements from the start of the binding. Negative strides wrap around.
struct Matrix {
    start: u32,
    batch: u32,
    row: u32,
    col: u32,
    // The last position in the binding.
    last: u32,
    // Bytes in an element.
    @size(12) size: u32,
}

// A host value, or the position of one in the factor's binding.
struct Factor {
    value: f32,
    on_device: u32,
    @size(8) position: u32,
}

@group(0) @binding(0) var<uniform> p: Params;

fn at(m: Matrix, entry: u32, row: u32, col: u32) -> u32 {
    return m.start + entry * m.batch + row * m.row + col * m.col;
}

// A grid is folded onto two axes, so its last row may hold workgroups with nothing to do.
fn group_index(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}

fn div_ceil(a: u32, b: u32) -> u32 {
    return (a + b - 1u) / b;
}

// Decided on bits, since a compiler may assume that no NaN exists.
fn is_zero(x: f32) -> bool {
    return (bitcast<u32>(x) << 1u) == 0u;
}
