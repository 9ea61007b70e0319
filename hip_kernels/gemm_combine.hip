// D = epilogue(sum of the partial products, in order). One thread writes one element.

struct Params {
    Grid grid;
    Epilogue epilogue;
    const float *partials;
    u64 count, m, n, parts;
};

KERNEL run(const Params p) {
    const u64 index = p.grid.item(), area = p.m * p.n, entry = index / area, element = index % area;
    if (entry >= p.count) return;
    float sum = 0;
    for (u64 part = 0; part < p.parts; part++) sum += p.partials[(entry * p.parts + part) * area + element];
    Output(p.epilogue, p.m, p.n).store_one(entry, element / p.n, element % p.n, sum);
}
