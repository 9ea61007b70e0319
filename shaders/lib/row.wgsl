// The row of a sparse matrix that a team takes.

struct Row {
    index: u32,
    // Its entries.
    first: u32,
    end: u32,
    // A team that is past the end, or whose row is left to another launch, only keeps the barriers company.
    is_wanted: bool,
}

fn row_of(item: u32) -> Row {
    var index = min(item, p.rows - 1u);
    if p.list.place != 0u {
        index = list[p.list.start + index];
    }
    let first = offsets[index];
    let end = offsets[index + 1u];
    return Row(index, first, end, item < p.rows && end - first <= p.longest);
}
