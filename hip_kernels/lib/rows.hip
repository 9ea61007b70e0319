// Finding one's way in compressed rows, and their values.

DEVICE Num from_words(const Words &words) { return bit_cast<Num>(Words(words)); }
DEVICE Words to_words(Num x) { return bit_cast<Words>(x); }

DEVICE u32 row_of(const u32 *offsets, u32 rows, u32 entry) {
    return partition(rows, [&](u32 i) INLINED { return offsets[i + 1] <= entry; });
}

// The entry at a place, or NONE.
DEVICE u32 find(const u32 *offsets, const u32 *columns, u32 row, u32 column) {
    const u32 first = offsets[row], len = offsets[row + 1] - first;
    const u32 before = partition(len, [&](u32 i) INLINED { return columns[first + i] < column; });
    return before < len && columns[first + before] == column ? first + before : NONE;
}
