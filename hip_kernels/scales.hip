// scale = amax * factor and inverse * boost = 1 / scale; src/op/family/scales.rs has the limits.
// One thread writes one of each.

KERNEL run(const Params p) {
    const u64 i = p.grid.item();
    if (i >= p.count) return;
    const float amax = magnitude(read_wide(p.amax, i, 0, 0));
    const Unbounded wanted = product(unbound(amax), unbound(read_factor(p.factor, 0)));
    float value = wanted.exponent < -126 ? 0x1p-126f : least(bound(wanted), 0x1p126f);
    // How many binades the scale lies below the normal numbers.
    const int below = p.boost.start && amax != 0 ? least(most(-127 - wanted.exponent, 0), 23) : 0;
    if (amax == 0 || !is_finite(amax)) value = amax == 0 ? 1 : bit_cast<float>(0x7fc00000);
    *p.scale.at<u32>(i, 0, 0) = bit_cast<u32>(value) >> below;
    *p.inverse.at<float>(i, 0, 0) = 1 / value;
    if (p.boost.start) *p.boost.at<float>(i, 0, 0) = power_of_two(below);
}
