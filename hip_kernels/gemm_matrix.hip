// D = epilogue(A B) on matrix cores. A workgroup writes one tile of D, and each wave keeps its share
// as fragments of 16 by 16. The files in matrix/ have each family's instruction, stager and main loop.

KERNEL run(const Params p) {
    follow_last_launch();
    const Tile tile = uniform(tile_of(p));
    if (tile.result >= p.results) return;
    const Share share(tile, uniform(member() / WAVE));
    Sums sums[DOWN][ACROSS] = {};
    sum_products(p, tile, stretch_of(p, tile.result), share.row, share.col, sums);
    finish(p, tile, share.row, share.col, sums);
}
