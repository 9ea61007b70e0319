// y = the first column that has the row's highest rank, for rowwise.wgsl.

alias Item_y = u32;

// It loses every tie, since its columns come last.
const PADDING = MINUS_INFINITY;

// The highest rank, and its first column.
struct Summary {
    peak: u32,
    col: u32,
}

fn no_summary() -> Summary {
    return Summary(0u, 0u);
}

// An invocation meets its columns in order.
fn with_peak(summary: Summary, bits: vec4u, col: u32) -> Summary {
    let ranks = ranks_of(bits);
    let peak = highest(ranks);
    let place = select(select(select(3u, 2u, ranks.z == peak), 1u, ranks.y == peak), 0u, ranks.x == peak);
    return Summary(max(summary.peak, peak), select(summary.col, p.first + col + place, peak > summary.peak));
}

fn with_sum(summary: Summary, bits: vec4u) -> Summary {
    return summary;
}

fn join(a: Summary, b: Summary) -> Summary {
    let takes_b = (b.peak > a.peak) | ((b.peak == a.peak) & (b.col < a.col));
    return Summary(max(a.peak, b.peak), select(a.col, b.col, takes_b));
}

fn settled(summary: Summary) -> Summary {
    return summary;
}

fn finish(summary: Summary, bits: vec4u, weights: Quad, entry: u32, row: u32, col: u32) {
    if col != 0u {
        return;
    }
    let i = at(p.y, entry, row, 0u);
    if size_of(p.y.kind) == 4u {
        y[i] = summary.col;
    } else {
        y[2u * i] = summary.col;
        y[2u * i + 1u] = 0u;
    }
}
