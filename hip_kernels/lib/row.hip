// The row of a sparse matrix that a team takes.

struct Row {
    // Its number and its entries.
    u32 index, first, end;
    // A team that is past the end, or whose row is left to another launch, only keeps the barriers company.
    bool is_wanted;
};

DEVICE Row row_of(const Params &p, u32 item) {
    u32 index = least<u32>(item, p.rows - 1);
    if (p.list.start) index = element<u32>(p.list, index);
    const u32 first = p.offsets[index], end = p.offsets[index + 1];
    return {index, first, end, item < p.rows && end - first <= p.longest};
}
