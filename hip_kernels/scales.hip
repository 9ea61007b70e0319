// scale = amax * factor and inverse = 1 / scale. One thread writes one of each.

struct Params {
    Grid grid;
    Matrix scale, inverse, amax;
    Factor factor;
    u64 count;
};

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    const float amax = magnitude(read_wide(p.amax, i, 0, 0));
    float value = amax == 0 ? 1 : least(-least(-amax * read_factor(p.factor, 0), -0x1p-126f), 0x1p126f);
    if (bit_cast<u32>(amax) >= 0x7f800000) value = bit_cast<float>(0x7fc00000);
    *p.scale.at<float>(i, 0, 0) = value;
    *p.inverse.at<float>(i, 0, 0) = 1 / value;
}
