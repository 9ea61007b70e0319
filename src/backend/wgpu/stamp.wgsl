// Takes the tally one step on, if it is where the host expects it. Otherwise it stays behind for good.

struct Tally {
    count: u32,
    // Cleared at the end of a run of copies.
    mark: u32,
}

struct Params {
    count: u32,
    mark: u32,
    next: u32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage, read_write> tally: Tally;

@compute @workgroup_size(1)
fn main() {
    if tally.count == p.count && tally.mark == p.mark {
        tally = Tally(p.next, 1u);
    }
}
