// D = epilogue(A B) on Hopper, in place of gemm_matrix.hip. One thread has the copy engine fill a ring of stages, and
// other waves multiply them.
//
// There are only as many workgroups as run at once. They take the launch's `p.grid.across` tiles in turns, so the ring
// fills for one tile while the last is stored.

struct Mapped {
    Params p;
    TensorMap maps[2];
};

template <class Work> DEVICE void each_tile(const Params &p, Work work) {
    Turn turn;
    ROLLED for (u64 i = group_x(); i < p.grid.across; i += gridDim.x) {
        const Tile tile = tile_at(p, p.grid.first + i);
        if (tile.result < p.results) work(tile, stretch_of(p, tile.result), turn);
    }
}

KERNEL run(const __grid_constant__ Mapped mapped) {
    const Params &p = mapped.p;
    if (local_index() < STAGES) Turn{u32(local_index())}.set_up();
    if (local_index() == MULTIPLIERS) {
        UNROLLED for (const TensorMap &map : mapped.maps) asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
    }
    barrier();
    follow_last_launch();

    // The compiler keeps what it knows to be the same in all lanes out of their registers.
    const int wave = __shfl_sync(~0u, local_index() / WAVE, 0);
    if (wave >= MULTIPLIERS / WAVE) {
#if HANDS_OVER
        // These four waves hand most of their registers to the eight that hold sums.
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(DECODERS ? 56 : 40));
#endif
        if (local_index() < MULTIPLIERS + FETCHERS) {
            each_tile(p, [&](Tile tile, Stretch stretch, Turn &turn) { fetch(p, mapped.maps, tile, stretch, turn); });
#if DECODERS
        } else if (wave > MULTIPLIERS / WAVE) {
            each_tile(p, [&](Tile, Stretch stretch, Turn &turn) { decode(div_ceil(stretch.len, TILE_K), turn); });
#endif
        }
    } else {
#if HANDS_OVER
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(DECODERS ? 224 : 232));
#endif
        each_tile(p, [&](Tile tile, Stretch stretch, Turn &turn) {
            const Share share(tile, SLICES == 1 ? wave : wave % (TEAM / WAVE));
            prefetch_terms(p, tile);
            Sums sums[DOWN][ACROSS] = {};
            multiply(p, share, stretch, turn, sums);
            finish<Multipliers>(p, tile, share.row, share.col, sums);
        });
    }
}
