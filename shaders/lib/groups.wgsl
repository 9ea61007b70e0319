// The groups of a grouped product; src/op/groups.rs has the rules. Each entry of the epilogue is one group.

// Where a group starts, on an axis of this length. After an early return, FXC would refuse the barriers that depend on it.
fn group_edge(entry: u32, len: u32) -> u32 {
    let group = p.first_group + entry;
    var end = 0u;
    if group != 0u {
        end = u32(max(bitcast<i32>(side_word(p.ends, at(p.ends, 0u, group - 1u, 0u))), 0));
    }
    return min(end - min(end, p.origin), len);
}

{% if by_rows %}
// The last group whose `start / height + gap * its number` is at most `place`, or else the first.
fn group_at(place: u32, height: u32, gap: u32) -> u32 {
    var low = 0u;
    var high = p.results;
    while high - low > 1u {
        let middle = low + (high - low) / 2u;
        let is_before = group_edge(middle, p.m) / height + gap * middle <= place;
        low = select(low, middle, is_before);
        high = select(middle, high, is_before);
    }
    return low;
}

// Past the last, if the row is in none.
fn group_of_row(row: u32) -> u32 {
    let entry = group_at(row, 1u, 0u);
    return select(p.results, entry, group_edge(entry, p.m) <= row && row < group_edge(entry + 1u, p.m));
}
{% endif %}
