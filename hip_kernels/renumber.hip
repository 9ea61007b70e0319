// out[i] = table[numbers[i]], or without a table out[numbers[i]] = i. One thread writes one word.

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    const u32 number = p.has_numbers ? p.numbers[i] : p.out[i];
    if (!p.has_table) return void(p.out[number] = i);
    p.out[i] = number < ONE ? p.table[number] : number;
}
