// D = epilogue(A B) on matrix cores, where either input is in a block format. A workgroup writes one tile of D, and
// each wave keeps its share as fragments of 16 by 16. The main loop is in coded/, or for int8 by int8 in matrix/.

KERNEL run(const Params p) {
    follow_last_launch();
    const Tile tile = uniform(tile_of(p));
    if (tile.result >= p.results) return;
    const Share share(tile, uniform(member() / WAVE));
    Stretch stretch = stretch_of(p, tile.result);
    // The loop for integers knows nothing of formats.
    if (IS_EXACT) stretch.first += INPUT_A.first_column();
    Sums sums[DOWN][ACROSS] = {};
    sum_products(p, tile, stretch, share.row, share.col, sums);
    finish(p, tile, share.row, share.col, sums);
}
